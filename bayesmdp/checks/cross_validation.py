"""Cross-validation that respects time: whole trips are left out, or else the future is."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bayesmdp.checks.arviz_groups import log_likelihood_by_trip
from bayesmdp.checks.steps import affordable_draws, forecaster_of, log_mean
from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.modelling.fit import Fit

_MANY_TRIPS = 10
_FOLDS = 4


@dataclass(frozen=True, repr=False)
class CrossValidation(Displayed):
    """How well each model forecasts records that it was not fitted to.

    Attributes:
        table: A row for each model, best first: `elpd`, the log score of the held-out records; `shortfall` from
            the best; and that shortfall's standard `error`.
        left_out: "trips", one at a time, or "future", the second half of the records in four parts.
    """

    table: pd.DataFrame
    left_out: Literal["trips", "future"]

    def _blocks(self) -> Sequence[Block]:
        return [
            f"Leaving out {'one trip at a time' if self.left_out == 'trips' else 'the future'}:",
            self.table,
        ]


def cross_validate(
    fits: Mapping[str, Fit], *, seed: Seed = None, executor: Executor | None = None
) -> CrossValidation:
    """Rank models of the same records by their forecasts of records that they did not see.

    With ten trips or more, `az.loo` leaves out one at a time without new fits. With fewer, or where its
    importance weights are unreliable, each model is fitted again to earlier parts of the records.

    Args:
        fits: By name, fits of models that give forecasts, such as lakes and runs.
        seed: For the further fits. By default a fresh one.
        executor: Where to run them. By default here.

    Returns:
        The ranking, with its `table`.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('cross_validate needs fits by name, as in {"lake": fit_a, "run": fit_b}.')
    first, *others = (
        forecaster_of(fit).observed(fit.records)[["trip", "step", forecaster_of(fit).observed_name]]
        for fit in fits.values()
    )
    if not all(np.array_equal(other, first) for other in others):
        raise InputError("The fits must share their records, or their scores cannot be compared.")
    if first["trip"].nunique() >= _MANY_TRIPS and (table := _leave_trips_out(fits)) is not None:
        return CrossValidation(table, "trips")
    return CrossValidation(_leave_future_out(fits, seed, executor), "future")


def _steps(fit: Fit) -> pd.DataFrame:
    return forecaster_of(fit).observed(fit.records)[["trip", "step"]].drop_duplicates()


def _leave_trips_out(fits: Mapping[str, Fit]) -> pd.DataFrame | None:
    import arviz_stats as az

    with warnings.catch_warnings(action="ignore"):  # Unreliable weights are acted on below.
        results = {name: az.loo(log_likelihood_by_trip(fit), pointwise=True) for name, fit in fits.items()}
    if any(result.warning for result in results.values()):
        return None
    return _ranked({name: result.elpd_i.to_numpy() for name, result in results.items()})


def _leave_future_out(fits: Mapping[str, Fit], seed: Seed, executor: Executor | None) -> pd.DataFrame:
    n_steps = len(_steps(next(iter(fits.values()))))
    if n_steps < 2 * _FOLDS:
        raise InputError(
            f"Cross-validation needs at least {2 * _FOLDS} steps, and these records have {n_steps}."
        )
    cuts = np.linspace(n_steps / 2, n_steps, _FOLDS + 1).astype(int)
    seeds = child_seeds(seed, _FOLDS)
    jobs = [(fit, cuts[fold], cuts[fold + 1], seeds[fold]) for fit in fits.values() for fold in range(_FOLDS)]
    scores = np.concatenate(run_jobs(_score_future, jobs, executor=executor, label="Cross-validating"))
    return _ranked(dict(zip(fits, scores.reshape(len(fits), -1), strict=True)))


def _score_future(job: tuple[Fit, int, int, int]) -> Floats:
    """The log scores of steps `start` to `stop`, from a fit to those before them."""
    fit, start, stop, seed = job
    family, records = fit.family, fit.records
    if "trip" not in records.table:
        raise InputError(
            "Your own model cannot be fitted again to fewer records. Use az.loo on with_log_likelihood."
        )
    first, trip = _steps(fit).iloc[start], records.table["trip"].cat.codes
    cut_trip = records.table["trip"].cat.categories.get_loc(first["trip"])
    past = records.subset((trip < cut_trip) | ((trip == cut_trip) & (records.table["step"] < first["step"])))
    parameters = family.fit(past, seed=seed).parameters(affordable_draws(records))
    return log_mean(family.forecaster.log_forecast(parameters, records)[:, start:stop])


def _ranked(scores: Mapping[str, Floats]) -> pd.DataFrame:
    points = pd.DataFrame(scores)
    behind = points.rsub(points[points.sum().idxmax()], axis=0)
    table = {
        "elpd": points.sum(),
        "shortfall": behind.sum(),
        "error": np.sqrt(len(points) * behind.var(ddof=1)),
    }
    return pd.DataFrame(table).sort_values("shortfall")
