"""The command that explains subjects' own choices."""

import dataclasses
from pathlib import Path

from bayesmdp.cli import options
from bayesmdp.cli.output import print_result, repeating_command, warn
from bayesmdp.cli.reading import PLAIN_READING, Reading


def explain(
    file: Path,
    /,
    *,
    reading: Reading = PLAIN_READING,
    rule: list[str] | None = None,
    lapse: bool = False,
    bias: bool = False,
    unpooled: bool = False,
    switch_cost: float = 0.0,
    horizon: int = 100,
    out: options.Folder = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    json: options.Json = False,
    scheduler: options.Scheduler = None,
    arguments: options.Arguments,
) -> None:
    """Find the rule behind the recorded choices of site, and what it loses against the optimum.

    Args:
        file: Caught-or-not records as CSV, TSV or Excel, with any subject and condition columns.
        rule: belief, delta, trace or win-stay. Repeatable. By default all four are ranked.
        lapse: Fit a share of choices that are made at random.
        bias: Fit a preference among the sites.
        unpooled: Fit all subjects as one.
        switch_cost: What a move costs the subjects, in fish. By default nothing.
        horizon: The steps over which fish are counted. By default 100.
    """
    import bayesmdp as bm
    from bayesmdp.study.results import check_folder

    if out is not None:
        check_folder(out, overwrite=overwrite)
    tables = reading.tables()
    records = bm.read_records(file, tables["columns"], **tables["reading"])
    for warning in records.warnings:
        warn(f"Warning: {warning}")
    with options.executor_at(scheduler) as executor:
        found = bm.explain(
            records,
            rules=rule,
            switch_cost=switch_cost,
            horizon=horizon,
            lapse=lapse,
            bias=bias,
            pooled=not unpooled,
            seed=seed,
            executor=executor,
        )
    if out is not None:
        found = dataclasses.replace(found, command=repeating_command(arguments, found.seed, out))
        warn(f"Wrote {', '.join(map(str, found.save(out, overwrite=overwrite)))}")
    print_result(found, json)
