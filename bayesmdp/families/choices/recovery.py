"""Whether a planned study could tell the rules apart, and find their parameters."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bayesmdp.core.display import Block, Displayed, counted, in_words
from bayesmdp.core.errors import InputError, SamplingError, whole_number
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.families.choices.family import Choices
from bayesmdp.families.choices.ranking import named_rules, rank
from bayesmdp.families.choices.rules import PARAMETERS


@dataclass(frozen=True, repr=False)
class Recovery(Displayed):
    """What `recover_rules` returns.

    Attributes:
        table: The confusions: for each simulated rule, the share of studies in which each rule fitted best.
        clear: For each simulated rule, the share in which it was clearly better than all the others.
        parameters: For each rule's parameters: the `truth`, the mean `estimate`, the mean `width` of the 90%
            intervals, the share of them that `covered` the truth, and the number of `fits` that could be trusted.
        repeats: The studies simulated from each rule.
    """

    table: pd.DataFrame
    clear: pd.Series
    parameters: pd.DataFrame
    repeats: int

    def _blocks(self) -> Sequence[Block]:
        return [
            f"Which rule fitted best, in {counted(self.repeats, 'run')} of the study under each:",
            self.table.assign(**{"clearly right": self.clear}),
            "The simulated rule's own estimates, with 90% intervals:",
            self.parameters,
        ]


def recover_rules(
    rules: Mapping[str, Any] | Sequence[str] | None = None,
    *,
    parameters: Mapping[str, Mapping[str, float]] | None = None,
    repeats: int = 10,
    subjects: int = 1,
    trips: int = 20,
    steps: int = 100,
    lake: Mapping[str, Any] | None = None,
    subject_sd: float = 0.3,
    seed: Seed = None,
    executor: Executor | None = None,
) -> Recovery:
    """Simulate a study from each rule, rank all the rules on it as `explain` would, and count the confusions.

    Args:
        rules: As for `explain`. By default the four built-in ones. Your own are ranked, but not simulated.
        parameters: The typical subject's, by rule, as in `{"trace": {"decay": 0.8}}`. By default as in
            `Choices.simulate`.
        repeats: The studies to simulate from each rule, by default 10.
        subjects: In each study, by default 1.
        trips: For each subject, by default 20.
        steps: The choices in a trip, by default 100.
        lake: Any of `p_stay` (0.95), `p_high` (0.8), `p_low` (0.2) and the number of `sites` (2).
        subject_sd: How much subjects differ in each parameter, on the fit's scale. By default 0.3.
        seed: The same seed gives the same result. By default a fresh one.
        executor: Where to run the studies, such as a Dask client's. By default here.

    Returns:
        A `Recovery`, with the `table` of confusions and the recovery of the `parameters`.

    Examples:
        >>> bm.recover_rules(["trace", "win-stay"], repeats=2, seed=1).table.loc["trace", "trace"].item()
        1.0
    """
    families, stated = named_rules(rules), dict(parameters or {})
    sources = [name for name, family in families.items() if not family.is_own]
    if unknown := sorted(stated.keys() - sources):
        raise InputError(
            f"parameters are given by rule, for {in_words(sources)}, and not for {unknown[0]!r}."
        )
    design = {"subjects": subjects, "trips": trips, "steps": steps, "lake": lake, "subject_sd": subject_sd}
    names = sources * whole_number("repeats", repeats)
    truths = [PARAMETERS[str(families[name].rule)] | dict(stated.get(name, {})) for name in names]
    jobs = zip(names, truths, child_seeds(seed, len(names)), strict=True)
    results = run_jobs(partial(_study, families, design), jobs, executor=executor, label="Recovering")

    outcomes = pd.DataFrame([outcome for outcome, _ in results])
    table = pd.crosstab(outcomes["simulated"], outcomes["best"], normalize="index")
    table = table.reindex(index=sources, columns=list(families), fill_value=0.0)
    rows = [row for _, own in results for row in own]
    columns = ["rule", "parameter", "truth", "estimate", "width", "covered"]
    estimates = pd.DataFrame(rows, columns=columns).groupby(columns[:2], sort=False)
    clear = outcomes.groupby("simulated", sort=False)["clear"].mean()
    return Recovery(table, clear, estimates.mean().assign(fits=estimates.size()), repeats)


def _study(
    families: Mapping[str, Choices], design: Mapping[str, Any], job: tuple[str, Mapping[str, Any], int]
) -> tuple[dict[str, Any], list[tuple[Any, ...]]]:
    name, truth, seed = job
    records = families[name].simulate(seed=seed, **design, **truth)
    ranking = rank({other: family.settled(records) for other, family in families.items()}, records, seed)
    outcome = {"simulated": name, "best": ranking.best, "clear": ranking.best == name and not ranking.tied}
    try:
        summary = families[name].fit(records, seed=seed).summary()
    except SamplingError:
        return outcome, []
    found = summary.loc[summary.index.intersection(list(truth)), ["median", "lower", "upper"]]
    return outcome, [
        (name, parameter, truth[parameter], median, upper - lower, lower <= truth[parameter] <= upper)
        for parameter, median, lower, upper in found.itertuples()
    ]
