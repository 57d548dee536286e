"""What every policy offers."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.policies.actor import Actor, Moment, Start
from bayesmdp.policies.beliefs import BeliefUpdater, first_beliefs
from bayesmdp.policies.storage import SOLVER_SUFFIXES, save_policy
from bayesmdp.problems import POMDP, Problem


class Policy(Displayed, ABC):
    """A way to choose actions. In a POMDP it sees only past actions and observations, and in an MDP the states.

    A new kind of policy needs only `actor`. It is then scored by simulation.
    """

    @property
    def horizon(self) -> int | None:
        """The steps that it was planned for and can serve, or None if it can go on for ever."""
        return None

    def bind(self, problem: Problem) -> Policy:
        """This policy, ready to act in problems shaped like `problem`.

        A rule that needs a model and was given none takes `problem` as its model.
        """
        return self

    def controller(self, horizon: int | None) -> Any:
        """The `Controller` that this policy is over `horizon` steps, if it knows one. That is scored exactly."""
        return None

    def actor(self, start: Start) -> Actor:
        """This policy, once bound, at the start of some trips."""
        raise InputError(f"A {type(self).__name__} has no actor, and so cannot act.")

    def believer(self, start: Start) -> BeliefActor | None:
        """An actor that keeps a belief, and so can follow other actions than its own, if the policy has one."""
        return None

    def save(self, path: PathLike) -> None:
        """Write one file, which holds no code.

        Args:
            path: For `load_policy`, a name such as best.policy. One that ends in .alpha or .pg gets the text that
                pomdp-solve writes.
        """
        suffix = Path(path).suffix.lower()
        save_policy(self._solver_text(suffix) if suffix in SOLVER_SUFFIXES else self, path)

    def _solver_text(self, suffix: str) -> str:
        if suffix == ".alpha":
            raise InputError(
                f"Only a POMDP solver's policy has alpha vectors, and this is a {type(self).__name__}."
            )
        raise InputError(
            f"A {type(self).__name__} has no graph. A POMDP solver's policy or a Controller has one."
        )

    def __repr__(self) -> str:
        return super().__repr__() if type(self)._blocks is not Displayed._blocks else type(self).__name__


class BeliefPolicy(Policy):
    """A policy that filters with its own model, and acts on the belief.

    The model shares its actions and observations with the problem acted in, but its states may differ.
    """

    model: POMDP

    @abstractmethod
    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        """An action for each row of `beliefs[n, s]`. `steps_left` counts this step, and is None for no end."""

    def choose_at(self, beliefs: Floats, step: int, horizon: int | None) -> Ints:
        """`choose`, in `step` of a trip that ends at `horizon`."""
        return self.choose(beliefs, horizon - step if horizon and self.counts_down else None)

    @property
    def counts_down(self) -> bool:
        """Whether the choice depends on the steps left."""
        return self.horizon is not None

    @property
    def timed(self) -> bool:
        """Whether its choices or its filter depend on the step."""
        return self.counts_down or self.model.has_stages

    def bind(self, problem: Problem) -> Policy:
        check_fits(problem, self.model.n_actions, self.model.n_observations)
        return self

    def actor(self, start: Start) -> BeliefActor:
        return BeliefActor(self, start)

    believer = actor


class BeliefActor(Actor):
    def __init__(self, policy: BeliefPolicy, start: Start) -> None:
        self.policy, self._update, self.step = policy, BeliefUpdater(policy.model), 0
        self.beliefs = first_beliefs(policy.model, len(start.draws), start.first_states)

    def act(self, now: Moment) -> Ints:
        self.step = now.step
        return self.policy.choose_at(self.beliefs, now.step, now.horizon)

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        updated = self._update(self.beliefs, action.clip(0), observation, self.step)
        self.beliefs = updated if action.min() >= 0 else np.where(action[:, None] < 0, self.beliefs, updated)


def check_fits(problem: Problem, n_actions: int, n_observations: int) -> None:
    """Refuse a problem in which a policy with these actions and observations cannot act."""
    seen = len(problem.observations or problem.states)
    if (n_actions, n_observations) != (problem.n_actions, seen):
        raise InputError(
            f"The policy was made for {n_actions} actions and {n_observations} observations, but the problem "
            f"has {problem.n_actions} and {seen}. Use it on a problem of its own shape."
        )
