"""A PyMC model described so that it need not be built, or compiled, a second time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Recipe:
    """What `sample_posterior` needs to know of a model.

    Attributes:
        key: Names the graph. Recipes with one key differ only in the values and lengths of `data` and
            `coords`, so the key must spell out every prior, option and number that `build` bakes in.
        data: The value of every `pm.Data`, by name.
        coords: The labels along every dimension that the model declares.
        build: Makes the model. It is called only when `key` has not been compiled yet.
        starts: Points for the search to try beside its random ones: `[start, ...]` for any of the model's
            unconstrained variables, by name, such as `rate_log__`.
        lasting: Keep the compiled model on disk. Only for graphs that this package's own code builds,
            since an edit to other code would go unnoticed.
    """

    key: str
    data: Mapping[str, ArrayLike]
    coords: Mapping[str, Any]
    build: Callable[[], pm.Model]
    starts: Mapping[str, ArrayLike] = field(default_factory=dict)
    lasting: bool = False
