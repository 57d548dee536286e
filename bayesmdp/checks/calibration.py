"""Simulation-based calibration: do a family's fits find the parameters that made the records?"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import DEFAULT_PROB, interval
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import SamplingError, whole_number
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds, generator
from bayesmdp.modelling.family import Family
from bayesmdp.records.records import Records


@dataclass(frozen=True, repr=False)
class Calibration(Displayed):
    """Where the true parameters fell in the posteriors of many imagined data sets.

    Attributes:
        table: A row for each parameter: `coverage`, the share of intervals that held the truth, and `p_uniform`,
            the Kolmogorov-Smirnov p-value of its ranks.
        ranks: `[data set, parameter]`, the share of draws below the truth. A right fit makes them uniform.
        prob: The share that the intervals should cover.
        failures: The fits that the sampler refused, which the table leaves out.
    """

    table: pd.DataFrame
    ranks: pd.DataFrame
    prob: float
    failures: int

    @property
    def passed(self) -> bool:
        """Whether all ranks look uniform, by a test that a right fit fails once in a hundred times."""
        return bool(self.table["p_uniform"].min() > 0.01 / len(self.table))

    def _blocks(self) -> Sequence[Block]:
        verdict = "look calibrated" if self.passed else "are not calibrated"
        return [
            f"Over {counted(len(self.ranks), 'imagined data set')}, the {self.prob:.0%} intervals {verdict}. "
            f"The sampler refused {self.failures} more.",
            self.table,
        ]


def calibrate(
    family: Family,
    records: Any,
    *,
    repeats: int = 100,
    prob: float = DEFAULT_PROB,
    seed: Seed = None,
    executor: Executor | None = None,
    **sampler: Any,
) -> Calibration:
    """Draw parameters from the prior, imagine records laid out like `records`, fit them, and repeat.

    Args:
        family: The model, with its priors. It is compiled once.
        records: The trips, sites and efforts to imagine catches for.
        repeats: How many sets of records to imagine and fit.
        prob: The share that each interval should cover.
        seed: By default a fresh one.
        executor: Where to run the fits. By default here.
        sampler: `draws`, `tune`, `chains` and `search`, as for `Family.fit`.

    Returns:
        The coverage and ranks of each parameter, and whether they `passed`.
    """
    from scipy.stats import kstest

    records = family.read(records)
    work = partial(_one_repeat, family.settled(records), records, prob, sampler)
    seeds = child_seeds(seed, whole_number("repeats", repeats, least=2))
    outcomes = [
        one for one in run_jobs(work, seeds, executor=executor, label="Calibrating") if one is not None
    ]
    if not outcomes:
        raise SamplingError(f"The sampler refused all {repeats} imagined data sets.")
    ranks, covered = (pd.DataFrame([one[part] for one in outcomes], dtype=float) for part in (0, 1))
    p_uniform = ranks.apply(lambda column: kstest(column.dropna(), "uniform").pvalue)
    table = pd.DataFrame({"coverage": covered.mean(), "p_uniform": p_uniform})
    return Calibration(table, ranks, prob, repeats - len(outcomes))


def _one_repeat(
    family: Family, records: Records, prob: float, sampler: dict[str, Any], seed: int
) -> tuple[dict[str, float], dict[str, bool]] | None:
    rng = generator(seed)
    truth = family.draw_prior(records, 1, rng)
    try:
        fit = family.fit(family.replicate(truth, records, rng), seed=rng, **sampler)
    except SamplingError:
        return None
    draws, ranks, covered = fit.scalars(), {}, {}
    for name, (value,) in fit.scalars(truth).items():
        if np.ptp(draws[name]) > 0:
            lower, upper = interval(draws[name], prob)
            ranks[name], covered[name] = float(np.mean(draws[name] < value)), bool(lower <= value <= upper)
    return ranks, covered
