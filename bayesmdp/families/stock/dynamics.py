"""How a stock grows, for the simulator, the planner and the reference points.

In a year: the index measures the biomass, the stock grows, the catch is taken, and process error multiplies
what is left. density.py holds the same step with its gradient, and a test shows that the two agree.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats


def _power(shape: Any) -> Any:
    # Fox's curve is the limit at shape 1, which expm1 and log1p reach to full precision from this close.
    return shape - (1 - 1e-15)


def growth_factor(log_depletion: Any, r: Any, shape: Any) -> Any:
    """What a year's growth multiplies the biomass by. For shape 2 it is `1 + r (1 - B / K)` up to K.

    Above K the same change divides instead. Otherwise a stock far above K would crash in one year.
    """
    change = -r * np.expm1(_power(shape) * log_depletion) / _power(shape)
    return (2 + abs(change) + change) / (2 + abs(change) - change)


def reference_points(r: Any, capacity: Any, shape: Any) -> dict[str, Any]:
    """The greatest lasting yield, and the biomass and harvest rate that give it."""
    b_msy = capacity * np.exp(-np.log1p(_power(shape)) / _power(shape))
    return {"msy": b_msy * r / shape, "b_msy": b_msy, "f_msy": r / shape}


def summaries(r: Any, capacity: Any, shape: Any, last_catch: Any, last: Any, present: Any) -> dict[str, Any]:
    """The reference points, and the status from the biomass at the start and end of the last year."""
    points = reference_points(r, capacity, shape)
    return points | {
        "depletion": present / capacity,
        "b_bmsy": present / points["b_msy"],
        "f_fmsy": last_catch / last / points["f_msy"],
    }


@dataclass(frozen=True, eq=False)
class Stocks:
    """What decides the future of a stock, as arrays `[draw]`.

    Attributes:
        q: The catchability of the one index that the manager follows.
        observation_variance: The variance of that index's log.
        biomass: The biomass at the start of the first year to come.
    """

    r: Floats
    K: Floats
    shape: Floats
    process_variance: Floats
    q: Floats
    observation_variance: Floats
    biomass: Floats

    def __len__(self) -> int:
        return len(self.r)

    def __getitem__(self, which: Any) -> Stocks:
        return Stocks(**{name: values[which] for name, values in vars(self).items()})

    @property
    def points(self) -> dict[str, Floats]:
        return reference_points(self.r, self.K, self.shape)

    def fished(self, biomass: Floats, quota: Floats | float) -> tuple[Floats, Floats]:
        """The catch, and the biomass left before process error, for arrays `[..., draw]`.

        A quota above the grown stock takes all of it, and an empty stock stays empty.
        """
        log_depletion = np.log(np.where(biomass > 0, biomass / self.K, 1))
        grown = biomass * np.maximum(growth_factor(log_depletion, self.r, self.shape), 0)
        catch = np.minimum(quota, grown)
        return catch, grown - catch

    def disturbed(self, left: Floats, rng: np.random.Generator) -> Floats:
        """Next year's biomass `[..., draw]`. The leading axes share their luck."""
        return left * np.exp(np.sqrt(self.process_variance) * rng.normal(size=len(self)))

    def measured(self, biomass: Floats, rng: np.random.Generator) -> Floats:
        """The index `[..., draw]`. The leading axes share their luck."""
        return biomass * (self.q * np.exp(np.sqrt(self.observation_variance) * rng.normal(size=len(self))))
