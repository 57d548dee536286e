"""The diagnosis of draws that another sampler made, such as PyMC's, Bambi's or Stan's."""

from typing import Any

import numpy as np
import xarray as xr

from bayesmdp.core.errors import InputError
from bayesmdp.inference.mixing import mixing_of
from bayesmdp.inference.posterior import Posterior, mixing_report, peak_report, scalar_names

_LEAST_DRAWS = 8


def diagnose_posterior(tree: xr.DataTree | xr.Dataset) -> Posterior:
    """Measure how well the chains mixed. `missed_limits` then says whether they can be trusted.

    Args:
        tree: ArviZ's tree, whose groups are all kept, or its `posterior` group alone. A single chain is judged
            by its two halves. Divergences are None unless `sample_stats` has them.
    """
    tree = _as_tree(tree)
    posterior = tree["posterior"].to_dataset()
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    names, columns = [], []
    for name, variable in posterior.data_vars.items():
        if not {"chain", "draw"} <= set(variable.dims) or variable.dtype.kind not in "biuf":
            raise InputError(f"The posterior's {name} must hold numbers for each chain and draw. Drop it.")
        variable = variable.transpose("chain", "draw", ...)
        names += scalar_names(str(name), [variable[dim].to_numpy() for dim in variable.dims[2:]])
        columns.append(variable.to_numpy().reshape(chains, draws, np.prod(variable.shape[2:], dtype=int)))
    if not names or not chains or draws < _LEAST_DRAWS:
        raise InputError(
            f"The posterior has {len(names)} parameters and {chains} chains of {draws} draws: too few to diagnose."
        )
    numbers = np.concatenate(columns, axis=2, dtype=float)
    lost = np.isnan(numbers)
    if (broken := lost.all(axis=2).sum()) > 0:
        raise InputError(
            f"{broken:,} of the posterior's draws are NaN, as when a chain stops early. Drop them."
        )
    mixing = mixing_of(numbers)
    statistics: Any = tree.children.get("sample_stats", {})
    diverging = [int(statistics[name].sum()) for name in ("diverging", "divergent__") if name in statistics]
    height = float(statistics["lp"].max()) if "lp" in statistics else None
    diagnosis = {"divergences": next(iter(diverging), None), "attempts": 1, "chains": chains, "draws": draws}
    return Posterior(
        tree, diagnosis | mixing_report(names, mixing), [peak_report(1.0, height, names, numbers, mixing)]
    )


def _as_tree(tree: Any) -> xr.DataTree:
    if isinstance(tree, xr.DataTree) and not tree.children and tree.name in (None, "posterior"):
        tree = tree.to_dataset()
    if isinstance(tree, xr.Dataset):
        tree = xr.DataTree.from_dict({"posterior": tree})
    if not isinstance(tree, xr.DataTree):
        raise InputError(
            f"Expected ArviZ's tree of draws, not {type(tree).__name__}. pm.sample and Bambi's fit return one, and "
            "az.from_cmdstanpy or az.from_dict makes one."
        )
    if "posterior" not in tree.children:
        raise InputError(
            f"These draws have no group 'posterior'. They have {', '.join(tree.children) or tree.name}."
        )
    if not {"chain", "draw"} <= set(tree["posterior"].dims):
        raise InputError("The posterior must have the dimensions chain and draw.")
    return tree
