"""Fits to fewer years: would the estimates have been the same, and would they have forecast the next index?"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError, SamplingError, whole_number
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.families.stock.decision import StockDecision
from bayesmdp.families.stock.estimation import StockModel, series_of, stock_of
from bayesmdp.families.stock.management import fitted_stocks
from bayesmdp.families.stock.series import FEWEST_INDEX_YEARS, Series
from bayesmdp.families.stock.status import trajectory
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

_COMPARED = ["biomass", "b_bmsy", "f_fmsy"]
_FORECAST_COLUMNS = ["index", "year", "recorded", "forecast", "naive"]
# An index that hardly moves would make any forecast look poor, so the naive error counts as at least this.
_LEAST_NAIVE_ERROR = 0.1


@dataclass(frozen=True, repr=False)
class Retrospective(Displayed):
    """Fits that each end a year earlier.

    Attributes:
        trajectories: Each fit's `trajectory`, by its `last_year` and the year. The whole fit is included.
        errors: A row for each last year: that fit's medians for the year, relative to the whole fit's, less one.
        forecasts: A row for each `index` and `year` just past a shorter fit: the `recorded` value, that fit's
            `forecast`, and the `naive` one, which is the value before.
    """

    trajectories: pd.DataFrame
    errors: pd.DataFrame
    forecasts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_FORECAST_COLUMNS))

    @property
    def rho(self) -> pd.Series:
        """Mohn's rho: the mean of `errors`. Above zero, later records revise the estimates down."""
        return self.errors.mean().rename("Mohn's rho")

    @property
    def mase(self) -> float:
        """The forecasts' mean absolute error in the log, over the naive ones'. Below 1, the model has skill."""
        logs = np.log(self.forecasts[["recorded", "forecast", "naive"]].astype(float))
        own, naive = ((logs[name] - logs["recorded"]).abs().mean() for name in ("forecast", "naive"))
        return float(own / max(naive, _LEAST_NAIVE_ERROR))

    @property
    def table(self) -> pd.DataFrame:
        """`errors`, with Mohn's rho beneath."""
        return pd.concat([self.errors.rename(index=str), self.rho.to_frame().T])

    def _blocks(self) -> Sequence[Block]:
        return [
            f"Relative errors in the last year of {counted(len(self.errors), 'shorter fit')}.",
            self.table,
            *(
                [f"Their forecasts of the next index have a MASE of {self.mase:.2f}."]
                if len(self.forecasts)
                else []
            ),
        ]


def retrospective(
    fit: Fit,
    peels: int = 5,
    *,
    sampler: Mapping[str, Any] | None = None,
    seed: Seed = None,
    executor: Executor | None = None,
) -> Retrospective:
    """Fit again without the last 1 to `peels` years, under the same priors and scenarios.

    Args:
        fit: Of a stock.
        peels: The number of shorter fits, by default 5.
        sampler: For those fits, such as `{"draws": 500}`. By default the family's settings.
        seed: By default the fit's.
        executor: Where to run the fits. By default here.

    Returns:
        Their estimates and forecasts, with Mohn's `rho` and the hindcast's `mase`.
    """
    if whole_number("peels", peels) > (most := most_peels(fit)):
        raise InputError(
            f"Each fit needs an index in {FEWEST_INDEX_YEARS} years, so these records can lose at most "
            f"{counted(most, 'year')}. Take fewer peels."
        )
    whole, last = trajectory(fit), int(series_of(fit).years[-1])
    ends = range(last - 1, last - peels - 1, -1)
    jobs = zip(ends, child_seeds(fit.seed if seed is None else seed, peels), strict=True)
    work = partial(_shorter_fit, stock_of(fit), fit.records, sampler or {})
    paths, forecasts = zip(*run_jobs(work, jobs, executor=executor, label="Refitting"), strict=True)
    shorter = dict(zip(ends, paths, strict=True))
    errors = {end: path.loc[end, _COMPARED] / whole.loc[end, _COMPARED] - 1 for end, path in shorter.items()}
    table = pd.DataFrame([row for rows in forecasts for row in rows], columns=_FORECAST_COLUMNS)
    return Retrospective(
        pd.concat({last: whole} | shorter, names=["last_year"]),
        pd.DataFrame(errors).T.rename_axis("last_year"),
        table.sort_values(["index", "year"], ignore_index=True),
    )


def most_peels(fit: Fit) -> int:
    series = series_of(fit)
    surveyed = series.all_years[(series.seen & ~series.zero).any(axis=1)]
    return max(int(series.years[-1] - surveyed[FEWEST_INDEX_YEARS - 1]), 0) if len(surveyed) else 0


def _shorter_fit(
    family: StockModel, records: Records, sampler: Mapping[str, Any], job: tuple[int, int]
) -> tuple[pd.DataFrame, list[tuple[Any, ...]]]:
    last_year, seed = job
    early = records.subset(records.table["year"] <= last_year)
    try:
        fit = Fit.from_posterior(family.sample(early, seed, **sampler), family, early, seed)
    except SamplingError as error:
        raise SamplingError(f"With the records up to {last_year}: {error}") from None
    series = family.series(records)
    return trajectory(fit).reindex(range(series.years[0], last_year + 2)), _forecasts(
        fit, series, last_year + 1
    )


def _forecasts(fit: Fit, series: Series, year: int) -> list[tuple[Any, ...]]:
    """Of each index in `year`, from a fit that ends before it, and that year's catch."""
    at, rows, stocks = year - series.years[0], [], fitted_stocks(fit, StockDecision())
    if series_of(fit).all_years[-1] != year:
        return []
    after = stocks.fished(stocks.biomass, series.catch[at])[1].clip(min=1e-4 * stocks.biomass)
    q = fit.parameters()["q"].reshape(fit.n_draws, -1)
    for column in np.flatnonzero(series.seen[at] & series.seen[:at].any(axis=0)):
        late, earlier = series.time[at, column], series.index[:at, column][series.seen[:at, column]]
        forecast = np.median(q[:, column] * stocks.biomass ** (1 - late) * after**late)
        rows.append((series.names[column], year, series.index[at, column], forecast, earlier[-1]))
    return rows
