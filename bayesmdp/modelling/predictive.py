"""Parameters and records that are imagined from a PyMC model, so that a family states its prior only once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.modelling.fit import Parameters
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    import pymc as pm

# These graphs run too briefly to repay compiling.
_INTERPRETED = "FAST_COMPILE"


@dataclass(frozen=True, repr=False, eq=False)
class ImaginedTotals(Records):
    """For a model that observes totals and not rows: the real rows, and imagined `data` to use in their place."""

    data: Mapping[str, np.ndarray] = field(default_factory=dict)


def imagined_data(records: Records) -> dict[str, np.ndarray]:
    return dict(records.data) if isinstance(records, ImaginedTotals) else {}


def prior_draws(model: pm.Model, draws: int, seed: Seed) -> Parameters:
    import pymc as pm

    variables = [*model.free_RVs, *model.deterministics]
    values = pm.draw(variables, draws, random_seed=generator(seed), mode=_INTERPRETED)
    return {v.name: np.asarray(x if draws > 1 else [x]) for v, x in zip(variables, values, strict=True)}


def replicated(model: pm.Model, parameters: Parameters, records: Records, seed: Seed) -> Records:
    import pymc as pm
    from pytensor.graph import ancestors

    draw = pm.compile(
        model.free_RVs, model.observed_RVs, generator(seed), mode=_INTERPRETED, on_unused_input="ignore"
    )
    drawn, data = draw(*(parameters[variable.name][0] for variable in model.free_RVs)), {}
    for variable, values in zip(model.observed_RVs, drawn, strict=True):
        sources = [v for v in ancestors([model.rvs_to_values[variable]]) if v in model.data_vars]
        if len(sources) != 1 or (real := sources[0].get_value()).shape != values.shape:
            break
        if len(drawn) == 1 and np.array_equal(real, records.usable["catch"]):
            return records.with_catches(values)
        data[sources[0].name] = values.astype(real.dtype)
    if not drawn or len(data) < len(drawn):
        raise InputError(
            "Records cannot be imagined from this model. Let each observed= in `build` be one array of `data`, "
            "or write `replicate`."
        )
    return ImaginedTotals(records.table, records.source, data=data)
