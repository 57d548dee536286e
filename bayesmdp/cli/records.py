"""The commands that show or make records: inspect and simulate."""

from pathlib import Path
from typing import Any

from bayesmdp.cli import options
from bayesmdp.cli.options import check_new_file, values_by_name
from bayesmdp.cli.output import print_blocks, print_json, warn
from bayesmdp.cli.reading import PLAIN_READING, Reading


def inspect(
    files: list[Path],
    /,
    *,
    model: options.Model = None,
    reading: Reading = PLAIN_READING,
    json: options.Json = False,
) -> None:
    """Say how a file was read: columns, trips, steps, sites, totals, and rows left out and why.

    Args:
        files: Records as CSV, TSV or Excel. Several are one stock's catches, indices and errors.
    """
    from bayesmdp.study.study_file import as_study

    records = as_study(model).updated(**reading.tables()).read(files if len(files) > 1 else files[0])
    if json:
        print_json({"records": records.summary()})
    else:
        print_blocks(records._blocks())


def simulate(
    *,
    model: options.Model = "lake",
    option: options.Options = None,
    p_stay: float | None = None,
    p_high: float | None = None,
    p_low: float | None = None,
    set: list[str] | None = None,
    trips: int | None = None,
    steps: int | None = None,
    policy: str | None = None,
    seed: options.Seed = None,
    out: Path | None = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write records from a model with given parameters.

    Args:
        p_stay: The chance that the school stays where it is for one more step.
        p_high: The chance of a catch at the school's site.
        p_low: The chance of a catch elsewhere.
        set: Any other parameter, such as r=0.3 or 'rate=[1, 5]'. Repeatable.
        trips: How many trips.
        steps: How many steps in each.
        policy: How the angler chooses sites, such as 'Threshold(0.3)'.
        out: The CSV file to write. By default, standard output.
    """
    from bayesmdp.core.seeds import stated_seed
    from bayesmdp.records.writing import csv_text
    from bayesmdp.study.study_file import as_study

    check_new_file(out, overwrite)
    study = as_study(model).updated(model=values_by_name("--option", option))
    named = {
        "p_stay": p_stay,
        "p_high": p_high,
        "p_low": p_low,
        "trips": trips,
        "steps": steps,
        "policy": policy,
    }
    parameters: dict[str, Any] = values_by_name("--set", set) | {
        k: v for k, v in named.items() if v is not None
    }
    seed = stated_seed(study.seed if seed is None else seed)
    records = study.built_family(study.family or "lake").simulate(**parameters | {"seed": seed})
    if out is not None:
        records.save(out)
        warn(f"Wrote {out}, with seed {seed}.")
    if json:
        table = {} if out else {"table": records.table.to_dict(orient="list")}
        print_json({"records": records.summary(), "seed": seed, **table})
    elif out is None:
        print(csv_text(records.table), end="")
