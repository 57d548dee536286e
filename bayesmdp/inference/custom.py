"""PyMC variables whose density and whose draws are written apart, so that both sampling and prediction work."""

from collections.abc import Callable, Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt

type Inputs = dict[str, Any]


def custom_variable(
    name: str,
    inputs: Mapping[str, Any],
    ndim: int,
    *,
    draw: Callable[[Inputs], Any],
    log_density: Callable[[Any, Inputs], Any],
    start: Callable[[Inputs], Any] | None = None,
    **options: Any,
) -> Any:
    """Add a variable with `ndim` axes and one log density to the current model.

    Args:
        name: Its name.
        inputs: All the tensors that the functions use, which get them by name. The transform gets them in order.
        ndim: 0 or 1.
        draw: A graph of unnamed distributions.
        log_density: Of a value.
        start: A typical value.
        options: For `pm.CustomDist`, such as `observed` or `default_transform`.
    """
    tensors = [pt.as_tensor(value) for value in inputs.values()]

    def named(values: Any) -> Inputs:
        return dict(zip(inputs, values, strict=False))

    axes = (f"({','.join(f'a{at}x{axis}' for axis in range(one.ndim))})" for at, one in enumerate(tensors))
    return pm.CustomDist(
        name,
        *tensors,
        dist=lambda *values: draw(named(values)),
        logp=lambda value, *values: log_density(value, named(values)),
        support_point=start and (lambda _, size, *values: start(named(values))),
        signature=f"{','.join(axes)}->({'n' * ndim})",
        **options,
    )
