"""A posterior's draws as plain arrays."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, whole_number


def _variables(idata: Any) -> dict[str, Any]:
    posterior = getattr(idata, "posterior", idata)
    if not {"chain", "draw"} <= set(getattr(posterior, "sizes", ())):
        raise InputError("Expected what pm.sample returns: a posterior with the dimensions chain and draw.")
    return {str(name): values.transpose("chain", "draw", ...) for name, values in posterior.data_vars.items()}


def posterior_draws(idata: Any, most: int | None = None) -> dict[str, Floats]:
    """Arrays by name, whose first axis runs through the chains: all draws, or at `most` evenly spaced ones."""
    arrays = {
        name: v.to_numpy().reshape(v.shape[0] * v.shape[1], *v.shape[2:])
        for name, v in _variables(idata).items()
    }
    total = len(next(iter(arrays.values())))
    count = total if most is None else min(whole_number("draws", most), total)
    return {name: values[np.arange(count) * total // count] for name, values in arrays.items()}


def labelled_scalars(idata: Any, parameters: Mapping[str, Floats]) -> dict[str, Floats]:
    """Those `parameters` that `idata` has, one number at a time, under names like `rate[low]`."""
    scalars = {}
    for name, variable in _variables(idata).items():
        if name in parameters:
            labels = product(*(variable[dim].to_numpy() for dim in variable.dims[2:]))
            columns = parameters[name].reshape(len(parameters[name]), -1).T
            for label, column in zip(labels, columns, strict=True):
                scalars[f"{name}[{', '.join(map(str, label))}]" if label else name] = column
    return scalars
