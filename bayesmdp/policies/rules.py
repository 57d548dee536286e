"""Policies that need no solver: chance, and a user's own function of the belief."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block
from bayesmdp.core.errors import InputError
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.table import as_table_policy
from bayesmdp.problems import POMDP, Ensemble, Problem, checks


@dataclass(frozen=True, eq=False, repr=False)
class RandomPolicy(Policy):
    """Draw each action afresh, whatever was seen.

    Args:
        probabilities: `[a]`, even by default. In an MDP they are shared out among the available actions.
    """

    probabilities: ArrayLike | None = None

    def bind(self, problem: Problem) -> Policy:
        chances = self.chances(problem)
        return RandomPolicy(chances[0]) if isinstance(problem, POMDP) else as_table_policy(chances, problem)

    def chances(self, problem: Problem | Ensemble) -> Floats:
        """`[s, a]`: the chance of each action."""
        chances = np.ones(problem.n_actions)
        if self.probabilities is not None:
            chances = checks.as_table("probabilities", self.probabilities)
            checks.check_distributions("random policy's", chances, [("action", problem.actions)])
        table = chances * problem.available
        if not (totals := table.sum(axis=1, keepdims=True)).all():
            state = problem.states[int(totals.argmin())]
            raise InputError(
                f"The random policy gives no chance to any action that is available in state {state!r}."
            )
        return table / totals

    def _blocks(self) -> Sequence[Block]:
        return ["A policy that acts at random."]


class ModelRule(BeliefPolicy):
    """A frozen dataclass whose `model` may stay None until the rule is used."""

    def bind(self, problem: Problem) -> Policy:
        model: object = problem if self.model is None else self.model
        model = model.mean() if isinstance(model, Ensemble) else model
        if not isinstance(model, POMDP):
            raise InputError(f"A rule on beliefs needs a POMDP to filter with, but was given: {model!r}")
        return BeliefPolicy.bind(replace(self, model=model), problem)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False, repr=False)
class BeliefRule(ModelRule):
    """Act by your own function of the belief. A bare function, given as a policy, becomes one of these.

    Args:
        function: From `belief[s]`, after the last observation, to an action's number or name. The same
            belief must always give the same action.
        model: The POMDP to filter with. By default the problem acted in, or an ensemble's mean.
        vectorized: The function takes `beliefs[n, s]` and returns n numbers, which is much faster.
        uses_steps_left: The function takes the steps left, this one included, as a second argument.
    """

    function: Callable[..., Any]
    model: POMDP = None  # type: ignore[assignment]
    _: KW_ONLY
    vectorized: bool = False
    uses_steps_left: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"A BeliefRule needs a function from a belief to an action, not {self.function!r}."
            )

    @property
    def timed(self) -> bool:
        return self.uses_steps_left

    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        beliefs = beliefs.copy()  # The function may write to what it is given.
        more, count = (steps_left,) if self.timed else (), self.model.n_actions
        chosen: Any = (
            self.function(beliefs, *more) if self.vectorized else [self.function(b, *more) for b in beliefs]
        )
        if not hasattr(chosen, "__len__") or len(chosen) != len(beliefs):
            raise InputError("A vectorized rule must return one action for each row of beliefs.")
        with suppress(ValueError):  # Whatever is not plain numbers in range is looked up one by one below.
            actions = np.asarray(chosen)
            if (
                actions.ndim == 1
                and actions.dtype.kind in "biu"
                and 0 <= actions.min() <= actions.max() < count
            ):
                return actions.astype(int)
        return np.array([checks.index_of("action", action, self.model.actions) for action in chosen])

    def _blocks(self) -> Sequence[Block]:
        return [f"A rule on beliefs: {getattr(self.function, '__name__', self.function)}."]
