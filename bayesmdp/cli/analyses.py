"""The commands that end in advice: demo, analyze, compare, advise and backtest."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bayesmdp.cli import options
from bayesmdp.cli.options import (
    NO_COSTS,
    Costs,
    executor_at,
    texts_by_name,
    values_by_name,
)
from bayesmdp.cli.output import print_blocks, print_json, print_result, repeating_command, warn
from bayesmdp.cli.reading import PLAIN_READING, Reading
from bayesmdp.core.errors import InputError

if TYPE_CHECKING:
    from bayesmdp.study.analysis import Analysis

_DEMO_LAKE = {"p_stay": 0.95, "p_high": 0.4, "p_low": 0.1}


def demo(
    *,
    out: options.Folder = None,
    seed: options.Seed = 1,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    arguments: options.Arguments,
) -> None:
    """Simulate records from a known lake, analyse them, and show the truth beside the estimates."""
    import bayesmdp as bm
    from bayesmdp.cli.head_start import compile_ahead

    _check_free(out, overwrite)
    compile_ahead()
    records = bm.Lake().simulate(**_DEMO_LAKE, trips=30, steps=100, seed=seed)
    analysis = dataclasses.replace(bm.analyze(records, switch_cost=0.2, seed=seed), truth=_DEMO_LAKE)
    _deliver(analysis, arguments, out, overwrite)
    print_result(analysis, json)


def analyze(
    files: list[Path],
    /,
    *,
    model: options.Model = None,
    reading: Reading = PLAIN_READING,
    option: options.Options = None,
    prior: list[str] | None = None,
    costs: Costs = NO_COSTS,
    policy: options.Policies = None,
    thorough: bool = False,
    out: options.Folder = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    json: options.Json = False,
    scheduler: options.Scheduler = None,
    arguments: options.Arguments,
) -> None:
    """Fit a model to records, check it, plan, and compare policies.

    Args:
        files: Records as CSV, TSV or Excel. Each is analysed by itself, unless they are one stock's tables.
        prior: A prior in place of the default, such as 'p_stay=Beta(20, 2)'. Repeatable.
        thorough: Add the checks that need more fits, and the value of more records.
    """
    from bayesmdp.cli.head_start import compile_ahead
    from bayesmdp.study.flow import analyze_each
    from bayesmdp.study.study_file import as_study

    sources = reading.sources(files)
    files = [source[0] if isinstance(source, list) else source for source in sources]
    folders = _folders(files, out)
    for folder in folders:
        _check_free(folder, overwrite)
    study = as_study(model).updated(
        **reading.tables(),
        model=values_by_name("--option", option),
        priors=texts_by_name("--prior", prior),
        decision=costs.given(),
        policies={rule: rule for rule in policy or ()},
    )
    compile_ahead()
    with executor_at(scheduler) as executor:
        outcomes = analyze_each(sources, model=study, seed=seed, thorough=thorough, executor=executor)
    done = {}
    for file, folder, outcome in zip(files, folders, outcomes, strict=True):
        if not isinstance(outcome, Exception):
            _deliver(outcome, arguments, folder, overwrite)
            done[str(file)] = outcome
    if len(files) > 1:
        _print_each(done, json)
    elif done:
        print_result(done[str(files[0])], json)
    _raise_failures(files, outcomes)


def compare(
    fit: Path,
    /,
    *,
    costs: Costs = NO_COSTS,
    policy: options.Policies = None,
    out: options.Folder = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = None,
    json: options.Json = False,
    scheduler: options.Scheduler = None,
    arguments: options.Arguments,
) -> None:
    """Compare policies again from a saved fit, with other costs or another horizon.

    Args:
        fit: The fit.nc that `analyze --out` wrote.
    """
    import bayesmdp as bm

    _check_free(out, overwrite)
    policies = {rule: rule for rule in policy or ()}
    with executor_at(scheduler) as executor:
        analysis = bm.analyze(
            bm.load_fit(fit), policies=policies, seed=seed, executor=executor, **costs.given()
        )
    _deliver(analysis, arguments, out, overwrite)
    print_result(analysis, json)


def advise(
    fit: Path,
    file: Path | None = None,
    /,
    *,
    reading: Reading = PLAIN_READING,
    costs: Costs = NO_COSTS,
    policy: str | None = None,
    json: options.Json = False,
) -> None:
    """From today's casts so far: where the fish probably are, and what to do next.

    Args:
        fit: The fit.nc that `analyze --out` wrote. Its costs hold unless you give others.
        file: The records since the trip began. Leave it out before the first cast.
        policy: A rule to follow instead of the recommended policy, such as 'Threshold(0.3)'.
    """
    from bayesmdp.modelling.loading import load_fit

    advisor = load_fit(fit).advisor(policy, **costs.given())
    tables = reading.tables()
    advice = advisor.advice if file is None else advisor.read(file, tables["columns"], **tables["reading"])
    if json:
        print_json(dataclasses.asdict(advice))
    else:
        print_blocks(advice._blocks())


def backtest(
    file: Path,
    /,
    *,
    train: str | None = None,
    model: options.Model = None,
    reading: Reading = PLAIN_READING,
    option: options.Options = None,
    costs: Costs = NO_COSTS,
    policy: options.Policies = None,
    seed: options.Seed = None,
    json: options.Json = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit earlier trips, follow each policy through the later ones, and report what it really earned.

    Args:
        file: Records as CSV, TSV or Excel.
        train: What to fit: a number of trips, a share of them, their names with commas between, the last one's
            name, or the date on which the later records begin. By default the first 60% of the trips.
    """
    import bayesmdp as bm
    from bayesmdp.study.study_file import as_study

    study = as_study(model).updated(
        **reading.tables(),
        model=values_by_name("--option", option),
        decision=costs.given(),
        policies={rule: rule for rule in policy or ()},
    )
    early = train and (
        train.split(",") if "," in train else values_by_name("--train", [f"train={train}"])["train"]
    )
    with executor_at(scheduler) as executor:
        result = bm.backtest(file, train=early, model=study, seed=seed, executor=executor)
    print_result(result, json)


def _folders(files: Sequence[Path], out: Path | None) -> list[Path | None]:
    """Where each file's results go."""
    if out is None or len(files) == 1:
        return [out] * len(files)
    if len({file.stem.casefold() for file in files}) < len(files):
        raise InputError("Two of the files have the same name, and would share a folder. Rename one.")
    return [out / file.stem for file in files]


def _check_free(folder: Path | None, overwrite: bool) -> None:
    from bayesmdp.study.results import check_folder

    if folder is not None:
        check_folder(folder, overwrite=overwrite)


def _deliver(analysis: Analysis, arguments: Sequence[str], out: Path | None, overwrite: bool) -> None:
    for warning in analysis.warnings:
        warn(f"Warning: {warning}")
    if out is not None:
        command = repeating_command(arguments, analysis.seed, out)
        written = dataclasses.replace(analysis, command=command).save(out, overwrite=overwrite)
        warn(f"Wrote {', '.join(map(str, written))}")


def _print_each(analyses: dict[str, Analysis], json: bool) -> None:
    if json:
        print_json({name: analysis.to_dict() for name, analysis in analyses.items()})
    else:
        print_blocks(block for name, one in analyses.items() for block in (f"== {name}", *one._blocks()))


def _raise_failures(files: Sequence[Path], outcomes: Sequence[object]) -> None:
    failures = [(file, one) for file, one in zip(files, outcomes, strict=True) if isinstance(one, Exception)]
    if failures:
        named = (
            str(one) if len(files) == 1 or str(file) in str(one) else f"{file}: {one}"
            for file, one in failures
        )
        raise type(failures[0][1])("\n".join(named))
