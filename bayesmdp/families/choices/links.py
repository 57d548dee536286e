"""The unbounded scales on which subjects and conditions differ.

Log odds are left as they are, a positive parameter is logged, and a chance is a probit within its prior's bounds.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesmdp.core.arrays import Floats
from bayesmdp.modelling.priors import Prior

_CHANCES = ("p_stay", "p_high", "p_low", "learning_rate", "decay")


def support(name: str) -> tuple[float, float]:
    if name == "lapse":
        return 0.0, 0.5  # Beyond that, moving at random and a blunt rule look alike.
    if name in _CHANCES:
        return 0.0, 1.0
    return (0.0, np.inf) if name == "sharpness" or name.endswith("_sd") else (-np.inf, np.inf)


class Links(NamedTuple):
    """Each holds `[parameter]`, as arrays or tensors. One of the first three is other than zero."""

    is_plain: Any
    is_logged: Any
    span: Any
    lower: Any

    @classmethod
    def of(cls, priors: Mapping[str, Prior]) -> Links:
        rows = [cls.of_one(name, prior.lower, prior.upper) for name, prior in priors.items()]
        return cls(*np.array(rows, float).T)

    @classmethod
    def of_one(cls, name: str, lower: float, upper: float) -> Links:
        """The bounds matter only for a chance."""
        least, most = support(name)
        return cls(least < 0, least == 0, 0, 0) if most == np.inf else cls(0, 0, upper - lower, lower)

    def natural(self, linked: Any, xp: Any = np) -> Any:
        """From `[..., parameter]` on these scales to the parameters themselves."""
        share = (special if xp is np else xp).erfc(-linked * 0.5**0.5) / 2
        return self.is_plain * linked + self.is_logged * xp.exp(linked) + self.span * share + self.lower

    def slope(self, linked: Floats) -> Floats:
        """Of `natural`."""
        bell = np.exp(-(linked**2) / 2) / np.sqrt(2 * np.pi)
        return self.is_plain + self.is_logged * np.exp(linked) + self.span * bell


def linked(name: str, value: Any, lower: Any, span: Any, xp: Any = np) -> Any:
    """The inverse of `Links.natural`, for one parameter."""
    least, most = support(name)
    if most == np.inf:
        return xp.log(value) if least == 0 else value
    return 2**0.5 * (special if xp is np else xp).erfinv(2 * (value - lower) / span - 1)


def as_normal(priors: Mapping[str, Prior]) -> Floats | None:
    """`[2, parameter]`: the means and deviations of the linked parameters, if the priors make them all normal."""
    forms = {(-np.inf, np.inf): "Normal", (0, np.inf): "LogNormal"}
    if any(prior.form != forms.get(support(name), "Uniform") for name, prior in priors.items()):
        return None
    return np.array([(0, 1) if one.form == "Uniform" else one.values for one in priors.values()], float).T
