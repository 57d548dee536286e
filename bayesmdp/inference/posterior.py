"""A posterior's draws with their diagnosis, and the limits that the diagnosis must meet."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.parallel import in_threads
from bayesmdp.inference.mixing import Mixing, mixing_of
from bayesmdp.inference.peaks import Peak
from bayesmdp.native.density import Density
from bayesmdp.native.nuts import Chains, Settings

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT_SHARE = 0.001

_VARIABLES_AT_ONCE = 8


@dataclass(frozen=True)
class Posterior:
    """What `sample_posterior` returns.

    Attributes:
        idata: The groups `posterior` and `sample_stats`, for any ArviZ function.
        diagnosis: `divergences`; the worst `r_hat`, `ess` and `ess_tail`; those three for each of the
            `variables`; the number of `attempts`; and the `chains`, `draws`, `tune` and `target_accept` used.
        peaks: For each peak, heaviest first: its `weight`, highest `log_density`, `r_hat`, `ess` and `means`.
    """

    idata: xr.DataTree
    diagnosis: dict[str, Any]
    peaks: list[dict[str, Any]]


def diagnosed(
    density: Density,
    coords: Mapping[str, Any],
    peaks: list[Peak],
    chains: Chains,
    settings: Settings,
    attempts: int,
) -> Posterior:
    """The posterior of `chains`, the mixture of `peaks`. Mixing is judged within each peak."""
    count, draws, _ = chains.draws.shape
    steps = {"chain": np.arange(count), "draw": np.arange(draws)}
    labels = {
        dim: np.asarray(coords[dim]) if coords.get(dim) is not None else np.arange(length)
        for name, dims in density.dims.items()
        for dim, length in zip(dims, density.reported[name], strict=True)
    }
    variables = {
        name: ((*steps, *density.dims[name]), v) for name, v in density.variables(chains.draws).items()
    }
    statistics = {name: (tuple(steps), values) for name, values in chains.statistics.items()}
    groups = {
        "posterior": xr.Dataset(variables, steps | labels),
        "sample_stats": xr.Dataset(statistics, steps),
    }

    names = [
        f"{name}[{', '.join(map(str, label))}]" if label else name
        for name, dims in density.dims.items()
        for label in product(*(labels[dim] for dim in dims))
    ]
    within = [_mixing(peak.chains.draws[..., density.size :]) for peak in peaks]
    weights = np.array([peak.weight for peak in peaks])
    overall = within[0] if chains is peaks[0].chains else _combined(within, weights, count * draws)
    diagnosis = {
        "divergences": sum(int(peak.chains.statistics["diverging"].sum()) for peak in peaks),
        **_worst(overall),
        "attempts": attempts,
        **asdict(settings),
        "variables": {
            name: dict(zip(Mixing._fields, values, strict=True))
            for name, values in zip(names, np.transpose(overall).tolist(), strict=True)
            if not np.isnan(values[0])
        },
    }
    reports = [
        {
            "weight": peak.weight,
            "log_density": float(peak.chains.statistics["lp"].max()),
            **_worst(mixing),
            "means": dict(
                zip(names, peak.chains.draws[..., density.size :].mean((0, 1)).tolist(), strict=True)
            ),
        }
        for peak, mixing in zip(peaks, within, strict=True)
    ]
    return Posterior(xr.DataTree.from_dict(groups), diagnosis, reports)


def chains_agree(density: Density, chains: Chains) -> bool:
    return _worst(_mixing(chains.draws[..., density.size :]))["r_hat"] < MOST_R_HAT


def poor_mixing(diagnosis: Mapping[str, Any]) -> list[str]:
    """A phrase for each limit on R-hat and effective draws that is missed."""

    def worst(measure: str) -> str:
        names = (name for name, own in diagnosis["variables"].items() if own[measure] == diagnosis[measure])
        return next(names, "the model")

    faults = []
    if not diagnosis["r_hat"] < MOST_R_HAT:
        faults.append(
            f"R-hat is {diagnosis['r_hat']:.3f} for {worst('r_hat')}, and must be below {MOST_R_HAT}"
        )
    for measure, part in ("ess", ""), ("ess_tail", "the tails of "):
        if not diagnosis[measure] >= LEAST_ESS:
            faults.append(
                f"there are {diagnosis[measure]:.0f} effective draws of {part}{worst(measure)}, "
                f"and {LEAST_ESS} are needed"
            )
    return faults


def missed_limits(diagnosis: Mapping[str, Any]) -> list[str]:
    """A phrase for each limit that is missed."""
    allowed = int(MOST_DIVERGENT_SHARE * diagnosis["chains"] * diagnosis["draws"])
    diverged = f"{counted(diagnosis['divergences'], 'draw')} diverged, and at most {allowed} may"
    return [diverged] * (diagnosis["divergences"] > allowed) + poor_mixing(diagnosis)


def _mixing(draws: Floats) -> Mixing:
    batches = np.split(draws, range(_VARIABLES_AT_ONCE, draws.shape[2], _VARIABLES_AT_ONCE), axis=2)
    parts = in_threads(lambda first, last: np.hstack(list(map(mixing_of, batches[first:last]))), len(batches))
    return Mixing(*np.hstack(parts))


def _combined(within: list[Mixing], weights: Floats, total: int) -> Mixing:
    """The worst R-hat, and the effective size of a weighted mean whose parts hold their share of the draws."""
    r_hat, *sizes = np.swapaxes(within, 0, 1)
    shares = weights[:, None]
    ess, ess_tail = (1 / (shares**2 / np.fmin(size, shares * total)).sum(axis=0) for size in sizes)
    return Mixing(np.fmax.reduce(r_hat), ess, ess_tail)


def _worst(mixing: Mixing) -> dict[str, float]:
    """NaN if nothing varies, as when the chains never moved."""
    r_hat, ess, ess_tail = mixing
    return {
        "r_hat": float(np.fmax.reduce(r_hat)),
        "ess": float(np.fmin.reduce(ess)),
        "ess_tail": float(np.fmin.reduce(ess_tail)),
    }
