"""What every policy offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.problems import POMDP, Ensemble, Problem

if TYPE_CHECKING:
    from bayesmdp.policies.controller import Controller


class Policy(Displayed, ABC):
    """A way to choose actions. In a POMDP it sees only past actions and observations, and in an MDP the states."""

    @property
    def horizon(self) -> int | None:
        """The steps that it was planned for and can serve, or None if it can go on for ever."""
        return None

    def bind(self, problem: Problem) -> Policy:
        """This policy, ready to act in problems shaped like `problem`: a table, controller or belief policy.

        A rule that needs a model and was given none takes `problem` as its model.
        """
        return self

    def controller(self, horizon: int | None) -> Controller | None:
        """The controller that this policy is over `horizon` steps, if it knows one."""
        return None

    def save(self, path: PathLike) -> None:
        """Write a file for `load_policy`, or pomdp-solve text where `path` ends in .alpha or .pg."""
        from bayesmdp.policies.storage import save_policy

        save_policy(self, path)


class BeliefPolicy(Policy):
    """A policy that filters with its own model, and acts on the belief.

    The model shares its actions and observations with the problem acted in, but its states may differ.
    """

    model: POMDP

    @abstractmethod
    def choose(self, beliefs: Floats, steps_left: int | None = None) -> Ints:
        """An action for each row of `beliefs[n, s]`. `steps_left` counts this step, and is None for no end."""

    @property
    def timed(self) -> bool:
        """Whether the choice depends on the steps left."""
        return self.horizon is not None

    def bind(self, problem: Problem) -> Policy:
        check_fits(problem, self.model.n_actions, self.model.n_observations)
        return self


def check_fits(problem: Problem, n_actions: int, n_observations: int) -> None:
    """Refuse a problem in which a policy with these actions and observations cannot act."""
    seen = len(problem.observations or problem.states)
    if (n_actions, n_observations) != (problem.n_actions, seen):
        raise InputError(
            f"The policy was made for {n_actions} actions and {n_observations} observations, but the problem "
            f"has {problem.n_actions} and {seen}. Use it on a problem of its own shape."
        )


def check_available(problem: Problem | Ensemble, states: Ints, actions: Ints) -> None:
    """Refuse a policy that takes these actions in these states of an MDP, unless they are all available."""
    if not (allowed := problem.available[states, actions]).all():
        state, action = problem.states[states[allowed.argmin()]], problem.actions[actions[allowed.argmin()]]
        raise InputError(
            f"The policy takes an action that is not available: state {state!r}, action {action!r}."
        )
