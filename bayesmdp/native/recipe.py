"""A PyMC model described so that it need not be built, or compiled, a second time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bayesmdp.native.pytensor_config import double_precision

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Recipe:
    """What `sample_posterior` needs to know of a model.

    Attributes:
        build: Makes the model.
        data: The value of every `pm.Data`, by name.
        coords: The labels along every dimension that the model declares.
        starts: Points for the search to try beside its random ones: `[start, ...]` for any of the model's
            unconstrained variables, by name, such as `rate_log__`.
        key: Only for a model that this package's own code builds: all that shapes its graph, other than that
            code and the names and types of `data` and `coords`. It finds the compiled model with no call of
            `build`, and so with no import of PyMC. Without one, the model is built and found by its graph.
    """

    build: Callable[[], pm.Model]
    data: Mapping[str, ArrayLike] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)
    starts: Mapping[str, ArrayLike] = field(default_factory=dict)
    key: str | None = None


def build_model(
    add_variables: Callable[[dict[str, Any]], None],
    data: Mapping[str, ArrayLike],
    coords: Mapping[str, Any],
    fixed: bool = False,
) -> pm.Model:
    """The model that `add_variables` writes, given a `pm.Data` for each of `data`, or if `fixed` a constant."""
    with double_precision():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(coords=coords) as model:
            add_variables(
                {
                    name: pt.constant(values) if fixed else pm.Data(name, values)
                    for name, values in data.items()
                }
            )
    return model
