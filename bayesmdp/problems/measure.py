"""Quantities to report beside the return."""

from dataclasses import dataclass
from typing import Literal

from bayesmdp.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Measure:
    """Something to count over a trip, never discounted. In an ensemble, `values` starts with a draw axis.

    - `"total"`: the sum of `values[s, a]` over the steps, such as fish caught.
    - `"mean"`: that sum divided by the number of steps, such as yearly yield.
    - `"ever"`: the chance of ever entering a state where `values[s]` is 1, such as a collapse.
    - `"change"`: the mean absolute change in `values[a]` from one step's action to the next.

    Args:
        values: `[s, a]`, `[s]` or `[a]`, as the kind has it.
        kind: One of those four, by default "total".
    """

    values: Floats
    kind: Literal["total", "mean", "ever", "change"] = "total"
