"""The prior of a lake or a run, stated once: its free variables, and what follows from them.

model.py reads this as a PyMC model, and approximation.py as a density. Neither a check nor the choice among
rivals then needs PyMC, whose import outlasts most fits.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.families.catches.probabilities import movement, zero_sum
from bayesmdp.modelling.priors import Prior

type Values = Mapping[str, Any]


class Variable(NamedTuple):
    """A free variable. It has a `prior`, or else is normal with the deviation `scale(values, constants, xp)`."""

    name: str
    dims: tuple[str, ...]
    prior: Prior | None = None
    scale: Callable[[Values, Values, Any], Any] | None = None


@dataclass(frozen=True)
class Variables:
    """Each free variable has its own prior, but `rate` rises and `p_low` lies below `p_high`.

    Attributes:
        priors: By name. A model has the effects whose priors these are.
        coords: The labels along each dimension.
        moving_dim: That of `p_stay`, if each state has its own.
        constants: Numbers that a graph takes as data.
    """

    priors: Mapping[str, Prior]
    coords: Mapping[str, Sequence[Any]]
    moving_dim: str | None
    constants: Values = field(default_factory=dict)

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Those of the variables that have any, derived ones included."""
        own = (self.moving_dim,) if self.moving_dim else ()
        return {
            "p_stay": own,
            "move_weight": (*own, "other"),
            "movement": (*own, f"next_{self.moving_dim}"),
            "rate": ("level",),
            "site_contrast": ("site_freedom",),
            "site_effect": ("site",),
            "standard_effect": ("term",),
            "effect": ("term",),
            "group_sd": ("pool",),
            "group_effect": ("group",),
            **{f"group_contrast_{at}": (f"group_freedom_{at}",) for at in self._pools},
        }

    @cached_property
    def free(self) -> list[Variable]:
        """Each comes after those that it depends on."""
        priors = {name: prior for name, prior in self.priors.items() if name != "site_effect"}
        if "other" in self.coords:  # Scaled to sum to one, these are a uniform Dirichlet.
            priors["move_weight"] = Prior("Exponential", 1)
        scales = {f"group_contrast_{at}": _stretch(at) for at in self._pools}
        if "site_effect" in self.priors:
            scales["site_contrast"] = lambda values, constants, xp: constants["site_effect_prior"][1]
        return [
            *(Variable(name, self.dims.get(name, ()), prior) for name, prior in priors.items()),
            *(Variable(name, self.dims[name], scale=scale) for name, scale in scales.items()),
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "free"}

    @property
    def _pools(self) -> range:
        return range(len(self.coords.get("pool", ())))

    def shape(self, variable: Variable) -> tuple[int, ...]:
        return tuple(len(self.coords[dim]) for dim in variable.dims)

    def derived(self, values: Values, constants: Values, xp: Any = np) -> dict[str, Any]:
        """The variables that follow from the free ones."""
        derived = {}
        if "move_weight" in values:
            shares = values["move_weight"] / values["move_weight"].sum(axis=-1, keepdims=True)
            derived["movement"] = movement(values["p_stay"], shares, len(self.coords["other"]) + 1, xp)
        if "site_contrast" in values:
            derived["site_effect"] = zero_sum(values["site_contrast"], xp)
        if "standard_effect" in values:
            derived["effect"] = values["standard_effect"] / constants["term_scale"]
        if offsets := [
            zero_sum(values[f"group_contrast_{at}"], xp)
            * (values["group_sd"][..., at, None] / _stretch(at)(values, constants, xp))
            for at in self._pools
        ]:
            derived["group_effect"] = xp.concatenate(offsets, axis=-1)
        return derived

    def drawn(self, draws: int, rng: np.random.Generator) -> dict[str, Floats]:
        """Draws of all the variables from the prior."""
        values: dict[str, Floats] = {}
        for variable in self.free:
            size = (draws, *self.shape(variable))
            if variable.scale:
                values[variable.name] = rng.normal(size=size) * variable.scale(values, self.constants, np)
            else:
                values[variable.name] = self.draw(variable.name, values.get("p_high"), rng, size)
        return values | self.derived(values, self.constants)

    def draw(self, name: str, p_high: Any, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        """Draws of a variable that has a prior of its own, in order where it must be."""
        prior = next(variable.prior for variable in self.free if variable.name == name)
        assert prior is not None
        if name == "p_low":
            return prior.quantile(rng.random(size) * prior.cdf(p_high))
        if name != "p_high":
            return np.sort(prior.draw(rng, size)) if name == "rate" else prior.draw(rng, size)
        count = int(np.prod(size))
        for tries in (4 * count + 20, 200 * count + 10_000):
            high = prior.draw(rng, tries)
            if len(kept := high[self.priors["p_low"].draw(rng, tries) < high][:count]) == count:
                return kept.reshape(size)
        raise InputError(
            "p_high is always above p_low, which these priors all but rule out. Swap or widen them."
        )


def _stretch(pool: int) -> Callable[[Values, Values, Any], Any]:
    """Centred where the groups' own records decide their effects, and non-centred where the prior does."""
    return lambda values, constants, xp: xp.sqrt(
        1 + constants["group_information"][pool] * values["group_sd"][..., pool, None] ** 2
    )
