"""A retrospective analysis: would the estimates have been the same with fewer years of records?"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError, SamplingError, whole_number
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.families.stock.series import FEWEST_INDEX_YEARS
from bayesmdp.families.stock.status import stock_of, trajectory

if TYPE_CHECKING:
    from bayesmdp.families.stock.family import Stock
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.records.records import Records

_COMPARED = ["biomass", "b_bmsy", "f_fmsy"]


@dataclass(frozen=True, repr=False)
class Retrospective(Displayed):
    """Fits that each end a year earlier.

    Attributes:
        trajectories: Each fit's `trajectory`, by its `last_year` and the year. The whole fit is included.
        errors: A row for each last year: that fit's medians for the year, relative to the whole fit's, less one.
    """

    trajectories: pd.DataFrame
    errors: pd.DataFrame

    @property
    def rho(self) -> pd.Series:
        """Mohn's rho: the mean of `errors`. Above zero, later records revise the estimates down."""
        return self.errors.mean().rename("Mohn's rho")

    @property
    def table(self) -> pd.DataFrame:
        """`errors`, with Mohn's rho beneath."""
        return pd.concat([self.errors.rename(index=str), self.rho.to_frame().T])

    def _blocks(self) -> Sequence[Block]:
        return [
            f"Relative errors in the last year of {counted(len(self.errors), 'shorter fit')}.",
            self.table,
        ]


def retrospective(
    fit: Fit, peels: int = 5, *, seed: Seed = None, executor: Executor | None = None
) -> Retrospective:
    """Fit again without the last 1 to `peels` years, under the same priors. The model is compiled once."""
    series = stock_of(fit).series(fit.records)
    if whole_number("peels", peels) > (most := most_peels(fit)):
        raise InputError(
            f"Each fit needs an index in {FEWEST_INDEX_YEARS} years, so these records can lose at most "
            f"{counted(most, 'year')}. Take fewer peels."
        )
    whole, last = trajectory(fit), int(series.years[-1])
    ends = range(last - 1, last - peels - 1, -1)
    jobs = zip(ends, child_seeds(fit.seed if seed is None else seed, peels), strict=True)
    work = partial(_shorter_trajectory, stock_of(fit), fit.records)
    shorter = dict(zip(ends, run_jobs(work, jobs, executor=executor, label="Refitting"), strict=True))
    errors = {end: path.loc[end, _COMPARED] / whole.loc[end, _COMPARED] - 1 for end, path in shorter.items()}
    return Retrospective(
        pd.concat({last: whole} | shorter, names=["last_year"]),
        pd.DataFrame(errors).T.rename_axis("last_year"),
    )


def most_peels(fit: Fit) -> int:
    series = stock_of(fit).series(fit.records)
    return int(series.years[-1] - series.years[series.seen.any(axis=1)][FEWEST_INDEX_YEARS - 1])


def _shorter_trajectory(family: Stock, records: Records, job: tuple[int, int]) -> pd.DataFrame:
    last_year, seed = job
    try:
        return trajectory(family.fit(records.subset(records.table["year"] <= last_year), seed=seed))
    except SamplingError as error:
        raise SamplingError(f"With the records up to {last_year}: {error}") from None
