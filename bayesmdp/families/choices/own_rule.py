"""A user's own rule: a function from the history to the log odds of each site, inside a PyMC model."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.graph.traversal import truncated_graph_inputs

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.families.choices.casts import Casts
from bayesmdp.modelling.fit import Parameters


class History:
    """What came before each choice, and never the choice itself. A trip's first choice is left out.

    Args:
        casts: The records' choices. `Choices` builds a history from them, and hands it to your rule.

    Attributes:
        sites: The names of the sites, in the order of the arrays' last axis.
        subjects: The names of the subjects, or `["all"]`.
        conditions: The names of the conditions, or `["all"]`.
        subject: `[choice]`, the place in `subjects` of whoever made it.
        condition: `[choice]`, its place in `conditions`.
    """

    def __init__(self, casts: Casts) -> None:
        self._casts = casts
        self.sites, self.subjects, self.conditions = casts.sites, casts.subjects, casts.conditions
        self.subject, self.condition = casts.column("subject"), casts.column("condition")

    def fished(self, lag: int = 1) -> Floats:
        """Where the subject fished.

        Args:
            lag: How many casts before each choice, by default 1. Missed steps do not count.

        Returns:
            `[choice, site]`: 1 at that cast's site, and all 0 if the trip had not begun.
        """
        begun = self._casts.column("position") >= whole_number("lag", lag)
        return np.eye(len(self.sites))[self._casts.column("site", lag)] * begun[:, None]

    def caught(self, lag: int = 1) -> Floats:
        """Where the subject caught something.

        Args:
            lag: How many casts before each choice, by default 1.

        Returns:
            `[choice, site]`: as `fished`, but 1 only after a catch.
        """
        return self.fished(lag) * self._casts.column("catch", lag)[:, None]

    def remembered(self, update: Callable[..., Any], first: float = 0.0) -> Any:
        """A memory that starts anew in each trip, and changes after each cast.

        Args:
            update: `update(memory, fished, caught, subject)` gives the next memory. The first three are
                `[trip, site]`, and `subject` is `[trip, 1]`.
            first: The memory of every site before the first cast, by default 0.

        Returns:
            `[choice, site]`: the memory as it stood before each choice.
        """
        table, casts = self._casts.table, self._casts
        position, trip = table["position"].to_numpy(), table["trip"].to_numpy()
        fished, caught = np.zeros((2, position.max() + 1, trip.max() + 1, len(self.sites)))
        fished[position, trip, table["site"]], caught[position, trip, table["site"]] = 1, table["catch"]
        subject = table.groupby("trip")[["subject"]].first().to_numpy()
        inside = [pt.tensor(dtype="float64", shape=fished.shape[1:]) for _ in range(3)]
        step = update(inside[2], *inside[:2], subject)
        # Unless it is handed the PyMC variables that `update` closes over, a scan draws them anew from their priors.
        outside = [one for one in truncated_graph_inputs([step], inside) if one.owner is not None]
        after = pytensor.scan(
            lambda *own: graph_replace(step, dict(zip(inside + outside, own, strict=True)), strict=False),
            sequences=[pt.as_tensor(fished), pt.as_tensor(caught)],
            outputs_info=pt.as_tensor(np.full(fished.shape[1:], first, float)),
            non_sequences=outside,
            return_updates=False,
        )
        return after[casts.column("position") - 1, casts.column("trip")]


def own_model(rule: Any, casts: Casts, scored: Bools | None) -> tuple[pm.Model, Any]:
    """The model of the `scored` choices, and the log chances `[choice, site]` of all choices."""
    if not callable(rule):
        raise InputError(
            f"A saved fit does not hold the function {rule}. Fit it again with Choices(rule=...)."
        )
    places = np.arange(len(casts.choices)) if scored is None else np.flatnonzero(scored)
    shape, name = (len(casts.choices), len(casts.sites)), getattr(rule, "__name__", "")
    with pm.Model(
        coords={"site": casts.sites, "subject": casts.subjects, "condition": casts.conditions}
    ) as model:
        given = rule(History(casts))
        if not isinstance(given, pt.TensorVariable) or not model.free_RVs:
            raise InputError(
                f"The rule {name} must make at least one PyMC variable, and return log odds from it."
            )
        found = tuple(given.shape.eval(mode="FAST_COMPILE").tolist())
        if found == shape[:1] and shape[1] == 2:
            given = pt.stack([pt.zeros_like(given), given], axis=1)
        elif found != shape:
            raise InputError(
                f"The rule {name} must return log odds [choice, site], {shape}, and not {found}."
            )
        recorded = pm.Data("recorded", casts.column("site")[places])
        pm.Categorical("choice", logit_p=given[pm.Data("scored", places)], observed=recorded)
    return model, pt.special.log_softmax(given, axis=1)


def own_log_chances(rule: Any, casts: Casts, draws: Parameters) -> Iterator[Floats]:
    """`[choice, site]` for one draw after another."""
    names, function = _compiled(rule, casts)
    return map(function, *(draws[name] for name in names), strict=True)


@lru_cache(maxsize=4)
def _compiled(rule: Any, casts: Casts) -> tuple[list[str], Any]:
    model, log_chances = own_model(rule, casts, None)
    function = pytensor.function(model.free_RVs, log_chances, on_unused_input="ignore")
    return [variable.name for variable in model.free_RVs], function
