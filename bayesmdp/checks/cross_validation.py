"""Cross-validation that respects time: whole trips are left out, or else the future is."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesmdp.checks.steps import affordable_draws, chain_family, log_mean
from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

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
    """Compare lakes and runs that were fitted to the same records.

    With ten trips or more, `az.loo` leaves out one at a time without new fits. With fewer, or where its
    importance weights are unreliable, each model is fitted again to earlier parts of the records.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('cross_validate needs fits by name, as in {"lake": fit_a, "run": fit_b}.')
    records, *others = (fit.records for fit in fits.values())
    keys = ["trip", "step", "catch"]
    if not all(np.array_equal(other.usable[keys], records.usable[keys]) for other in others):
        raise InputError("The fits must share their records, or their scores cannot be compared.")
    if records.trips >= _MANY_TRIPS and (table := _leave_trips_out(fits)) is not None:
        return CrossValidation(table, "trips")
    return CrossValidation(_leave_future_out(fits, records, seed, executor), "future")


def with_log_likelihood(fit: Fit) -> xr.DataTree:
    """`fit.idata` with each trip's log-likelihood, as `az.loo` and `az.compare` need it."""
    family, parameters = chain_family(fit), fit.parameters()
    trips = _steps(fit.records)["trip"]
    firsts = np.flatnonzero(~trips.duplicated())
    batch = affordable_draws(fit.records)
    batches = ({k: v[at : at + batch] for k, v in parameters.items()} for at in range(0, fit.n_draws, batch))
    totals = np.concatenate(
        [np.add.reduceat(family.log_forecast(p, fit.records), firsts, axis=1) for p in batches]
    )
    idata, posterior = fit.idata.copy(), fit.idata["posterior"]
    idata["log_likelihood"] = xr.Dataset(
        {"catch": (("chain", "draw", "trip"), totals.reshape(posterior.sizes["chain"], -1, len(firsts)))},
        {"chain": posterior["chain"], "draw": posterior["draw"], "trip": trips.iloc[firsts].to_numpy(str)},
    )
    return idata


def _steps(records: Records) -> pd.DataFrame:
    return records.usable[["trip", "step"]].drop_duplicates()


def _leave_trips_out(fits: Mapping[str, Fit]) -> pd.DataFrame | None:
    import arviz_stats as az

    with warnings.catch_warnings(action="ignore"):  # Unreliable weights are acted on below.
        results = {name: az.loo(with_log_likelihood(fit), pointwise=True) for name, fit in fits.items()}
    if any(result.warning for result in results.values()):
        return None
    return _ranked({name: result.elpd_i.to_numpy() for name, result in results.items()})


def _leave_future_out(
    fits: Mapping[str, Fit], records: Records, seed: Seed, executor: Executor | None
) -> pd.DataFrame:
    n_steps = len(_steps(records))
    if n_steps < 2 * _FOLDS:
        raise InputError(
            f"Cross-validation needs at least {2 * _FOLDS} steps, and these records have {n_steps}."
        )
    cuts = np.linspace(n_steps / 2, n_steps, _FOLDS + 1).astype(int)
    seeds = child_seeds(seed, _FOLDS)
    jobs = [
        (chain_family(fit), fit.records, cuts[fold], cuts[fold + 1], seeds[fold])
        for fit in fits.values()
        for fold in range(_FOLDS)
    ]
    scores = np.concatenate(run_jobs(_score_future, jobs, executor=executor, label="Cross-validating"))
    return _ranked(dict(zip(fits, scores.reshape(len(fits), -1), strict=True)))


def _score_future(job: tuple[ChainFamily, Records, int, int, int]) -> Floats:
    """The log scores of steps `start` to `stop`, from a fit to those before them."""
    family, records, start, stop, seed = job
    first, trip = _steps(records).iloc[start], records.table["trip"].cat.codes
    cut_trip = records.table["trip"].cat.categories.get_loc(first["trip"])
    past = records.subset((trip < cut_trip) | ((trip == cut_trip) & (records.table["step"] < first["step"])))
    parameters = family.fit(past, seed=seed).parameters(affordable_draws(records))
    return log_mean(family.log_forecast(parameters, records)[:, start:stop])


def _ranked(scores: Mapping[str, Floats]) -> pd.DataFrame:
    points = pd.DataFrame(scores)
    behind = points.rsub(points[points.sum().idxmax()], axis=0)
    table = {
        "elpd": points.sum(),
        "shortfall": behind.sum(),
        "error": np.sqrt(len(points) * behind.var(ddof=0)),
    }
    return pd.DataFrame(table).sort_values("shortfall")
