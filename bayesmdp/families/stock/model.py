"""The state-space surplus-production model, in PyMC."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesmdp.families.stock.coordinates import BY_INDEX, SCALARS
from bayesmdp.families.stock.density import log_posterior
from bayesmdp.families.stock.dynamics import summaries
from bayesmdp.native.model_cache import source_digest

if TYPE_CHECKING:
    from bayesmdp.families.stock.family import Stock

_DATA = ("placing", "drawdown", "fixed", "catch", "log_index", "places")


def build_stock(family: Stock, data: Mapping[str, Any]) -> None:
    """Add the stock's variables to the current model. The sampler moves `free` and `noise`."""
    moved = pm.Flat("free", dims="parameter"), pm.Flat("noise", dims="year")
    density, _, _, logs, depletion = _LogPosterior()(*moved, *(data[name] for name in _DATA))
    pm.Potential("density", density)

    values = pt.exp(logs)
    named = {name: values[slot] for slot, name in enumerate(SCALARS)}
    by_index = (
        values[len(SCALARS) :].reshape((2, -1)) if family.has_several_indices else values[len(SCALARS) :]
    )
    named |= {name: by_index[row] for row, name in enumerate(BY_INDEX)}
    for name in family.priors:
        pm.Deterministic(name, named[name], dims="index" if named[name].ndim else None)
    biomass = pm.Deterministic("biomass", named["K"] * depletion, dims="year")
    last_year = data["catch"][-1], biomass[-2], biomass[-1]
    for name, value in summaries(named["r"], named["K"], named["shape"], *last_year).items():
        pm.Deterministic(name, value)


class _LogPosterior(Op):
    """Takes and gives what `log_posterior` does. Only the density has a gradient."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(
            self, [pt.as_tensor(x) for x in inputs], [pt.dscalar(), *(pt.dvector() for _ in range(4))]
        )

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        free, noise, placing, drawdown, *data = inputs
        for output, result in zip(
            outputs, log_posterior(free, noise, placing, float(drawdown), *data), strict=True
        ):
            output[0] = np.asarray(result)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        free, noise, _, _, fixed = arguments[-1][:5]
        return [(), free, noise, fixed, noise]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False, False, True, True]] * 2 + [[False] * 5] * len(_DATA)

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if any(cotangent.type != disconnected_type for cotangent in cotangents[1:]):
            raise NotImplementedError(
                "A stock's parameters and biomass have no gradient. Its log density has."
            )
        return [cotangents[0] * outputs[1], cotangents[0] * outputs[2], *(disconnected_type() for _ in _DATA)]


@register_funcify_default_op_cache_key(_LogPosterior)
def _compile(op: _LogPosterior, **_: Any) -> tuple[Callable[..., Any], int]:
    @numba_njit
    def call(
        free: Any, noise: Any, placing: Any, drawdown: Any, fixed: Any, catch: Any, index: Any, places: Any
    ) -> Any:
        found = log_posterior(free, noise, placing, drawdown.item(), fixed, catch, index, places)
        return np.array(found[0]), found[1], found[2], found[3], found[4]

    return call, int(source_digest("core", "families/stock"), 16)
