"""A posterior's draws with their diagnosis, and the limits that the diagnosis must meet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.inference.mixing import Mixing, mixing_of
from bayesmdp.inference.peaks import Peak
from bayesmdp.native.density import Density
from bayesmdp.native.nuts import Chains, Settings

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT_SHARE = 0.001


@dataclass(frozen=True)
class Posterior:
    """What `sample_posterior` returns.

    Attributes:
        idata: The groups `posterior` and `sample_stats`, for any ArviZ function.
        diagnosis: `divergences`; the worst `r_hat`, `ess` and `ess_tail`; those three for each of the
            `variables`; the number of `attempts`; and the `chains`, `draws`, `tune` and `target_accept` used.
            Draws from elsewhere have no `tune` or `target_accept`, and None for what they do not say.
        peaks: For each peak, heaviest first: its `weight`, highest `log_density`, `r_hat`, `ess` and `means`.
    """

    idata: xr.DataTree
    diagnosis: dict[str, Any]
    peaks: list[dict[str, Any]]


def diagnosed(
    density: Density, peaks: list[Peak], chains: Chains, settings: Settings, attempts: int
) -> Posterior:
    """The posterior of `chains`, the mixture of `peaks`. Mixing is judged within each peak."""
    count, draws, _ = chains.draws.shape
    steps = {"chain": np.arange(count), "draw": np.arange(draws)}
    labels = {
        dim: np.arange(length) if density.coords.get(dim) is None else _labels(density.coords[dim])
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
        own for name, dims in density.dims.items() for own in scalar_names(name, [labels[d] for d in dims])
    ]
    numbers = [peak.chains.draws[..., density.size :] for peak in peaks]
    within, weights = list(map(mixing_of, numbers)), np.array([peak.weight for peak in peaks])
    overall = within[0] if chains is peaks[0].chains else _combined(within, weights, count * draws)
    diagnosis = {
        "divergences": sum(int(peak.chains.statistics["diverging"].sum()) for peak in peaks),
        "attempts": attempts,
        **asdict(settings),
        **mixing_report(names, overall),
    }
    reports = [
        peak_report(peak.weight, float(peak.chains.statistics["lp"].max()), names, own, mixing)
        for peak, own, mixing in zip(peaks, numbers, within, strict=True)
    ]
    return Posterior(xr.DataTree.from_dict(groups), diagnosis, reports)


def scalar_names(name: str, labels: Sequence[Iterable[Any]]) -> list[str]:
    """A name like `rate[low]` for each number in a variable that has these labels along its axes."""
    return [f"{name}[{', '.join(map(str, label))}]" if label else name for label in product(*labels)]


def mixing_report(names: list[str], mixing: Mixing) -> dict[str, Any]:
    """The worst of each measure, and all three for each of the `variables` that vary."""
    rows = zip(names, np.transpose(mixing).tolist(), strict=True)
    variables = {
        name: dict(zip(Mixing._fields, row, strict=True)) for name, row in rows if not np.isnan(row[0])
    }
    return {**_worst(mixing), "variables": variables}


def peak_report(
    weight: float, log_density: float | None, names: list[str], draws: Floats, mixing: Mixing
) -> dict[str, Any]:
    means = dict(zip(names, draws.mean((0, 1)).tolist(), strict=True))
    return {"weight": weight, "log_density": log_density, **_worst(mixing), "means": means}


def chains_agree(density: Density, chains: Chains) -> bool:
    return _worst(mixing_of(chains.draws[..., density.size :]))["r_hat"] < MOST_R_HAT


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
    count = diagnosis["divergences"] or 0
    diverged = f"{counted(count, 'draw')} diverged, and at most {allowed} may"
    return [diverged] * (count > allowed) + poor_mixing(diagnosis)


def _labels(coordinate: Iterable[Any]) -> Any:
    """PyMC keeps labels as a tuple, which may hold dates, or tuples in turn."""
    index = pd.Index(list(coordinate), tupleize_cols=False)
    return index.to_numpy(str if index.dtype == "str" else None)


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
