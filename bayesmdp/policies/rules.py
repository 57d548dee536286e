"""Policies that need no solver: chance, and a user's own function of the belief."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError
from bayesmdp.policies.actor import Actor, Moment, Start, drawn
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.table import as_table_policy
from bayesmdp.problems import POMDP, Ensemble, Problem, checks


@dataclass(frozen=True, eq=False, repr=False)
class RandomPolicy(Policy):
    """Draw each action afresh, whatever was seen.

    Args:
        probabilities: `[a]`, even by default. They are shared out among the available actions.
    """

    probabilities: ArrayLike | None = None

    def bind(self, problem: Problem) -> Policy:
        chances = self.chances(problem.at(0))
        if problem.observations is None and not problem.has_stages:
            return as_table_policy(chances, problem)
        even = np.full(problem.n_actions, 1 / problem.n_actions)
        return RandomPolicy(even if self.probabilities is None else np.array(self.probabilities, float))

    def actor(self, start: Start) -> Actor:
        return _ByChance(np.asarray(self.probabilities))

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


@dataclass
class _ByChance(Actor):
    chances: Floats

    def act(self, now: Moment) -> Ints:
        return drawn(self.chances if now.available is None else self.chances * now.available, now.luck)

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        """Chance has no memory."""


@dataclass(frozen=True, eq=False, repr=False)
class Calendar(Policy):
    """Take stated actions in turn, whatever is seen.

    Args:
        actions: A number or a name for each decision.
        repeat: Whether the first follows the last. By default their number is the horizon.
    """

    actions: Sequence[int | str]
    repeat: bool = False

    def bind(self, problem: Problem) -> Policy:
        actions = checks.indices_of("action", list(self.actions), problem.actions)
        steps = np.arange(1, len(actions) + 1)
        following = steps % len(actions) if self.repeat else steps.clip(max=len(actions) - 1)
        successor = following[:, None].repeat(problem.n_observations, axis=1)
        first = np.zeros(problem.n_observations, int)
        return Controller.entered_at(
            first, actions, successor, None if self.repeat else len(actions), not problem.observations
        )

    def _blocks(self) -> Sequence[Block]:
        return [f"A calendar of {counted(len(self.actions), 'step')}."]


class ModelRule(BeliefPolicy):
    """A frozen dataclass whose `model` may stay None until the rule is used."""

    def bind(self, problem: Problem) -> Policy:
        model: object = problem if self.model is None else self.model
        model = model.mean() if isinstance(model, Ensemble) else model
        if getattr(model, "observations", None) is None:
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
        uses_step: The function takes the step, from 0, as its last argument. That says which stage holds.
    """

    function: Callable[..., Any]
    model: POMDP = None  # type: ignore[assignment]
    _: KW_ONLY
    vectorized: bool = False
    uses_steps_left: bool = False
    uses_step: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"A BeliefRule needs a function from a belief to an action, not {self.function!r}."
            )

    @property
    def counts_down(self) -> bool:
        return self.uses_steps_left

    @property
    def timed(self) -> bool:
        return self.uses_step or super().timed

    def choose_at(self, beliefs: Floats, step: int, horizon: int | None) -> Ints:
        return self.choose(beliefs, horizon and horizon - step, step)

    def choose(self, beliefs: Floats, steps_left: int | None = None, step: int = 0) -> Ints:
        beliefs = beliefs.copy()  # The function may write to what it is given.
        more, count = [steps_left] * self.uses_steps_left + [step] * self.uses_step, self.model.n_actions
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
