"""Markov decision problems."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import Block
from bayesmdp.core.errors import InputError
from bayesmdp.problems import checks, outcomes
from bayesmdp.problems.arguments import checked_dynamics
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.tables import Tables


class MDP(Tables):
    """A finite Markov decision problem. In a step: act, the state moves, collect the reward.

    Args:
        transition: `[s, a, s']`; a SciPy sparse matrix with row `s * A + a`; or a list with a sparse `[s, s']`
            for each action. In nested lists, a row of `None` marks an action that is not available.
        reward: `[s]`, `[s, a]`, or `[s, a, s']` in any form of `transition`. An action whose reward is -inf is
            not available.
        discount: From 0 to 1, which is the default. The first reward is not discounted.
        initial: The distribution of the first state, or one state. Even by default.
        terminal: States where a trip ends, whatever their rows say. A state that is never left and pays
            nothing is terminal without being listed.
        available: `[s, a]` or `[a]`, False where the action cannot be taken.
        duration: `[s, a]` or `[a]`, the time that each action takes, 1 by default. Its reward comes at the
            start, and what follows is discounted by `discount ** duration`. A horizon is then in time.
        reward_variance: `[s, a]`, the variance of a step's reward around what the tables say, 0 by default.
            It widens the spread of a single trip's return, and changes no mean.
        states: Names for the states.
        actions: Names for the actions.
        measures: What to report beside the return, by name.

    Examples:
        >>> import bayesmdp as bm
        >>> stay, swap = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
        >>> mdp = bm.MDP(list(zip(stay, swap)), reward=[0, 1], discount=0.5, actions=["stay", "swap"])
        >>> bm.solve(mdp).policy.to_dict()
        {0: 'swap', 1: 'stay'}
    """

    def __init__(
        self,
        transition: Any,
        reward: Any,
        discount: float = 1.0,
        initial: ArrayLike | str | int | None = None,
        *,
        terminal: Iterable[object] | str | int = (),
        available: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        reward_variance: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> None:
        if _is_nested(transition):
            transition, listed = _filled("transition", transition)
            if available is None or np.shape(available) in (listed.shape, listed.shape[1:]):
                available = listed & np.asarray(True if available is None else available, bool)
            if _is_nested(reward):
                reward = _filled("reward", reward, listed.shape[1], blank=np.nan)[0]
        self._store(
            **checked_dynamics(
                transition,
                reward,
                discount=discount,
                initial=initial,
                terminal=terminal,
                available=available,
                duration=duration,
                reward_variance=reward_variance,
                states=states,
                actions=actions,
                measures=measures,
            )
        )

    @classmethod
    def from_dynamics(
        cls,
        dynamics: Any,
        discount: float = 1.0,
        *,
        rewards: ArrayLike | None = None,
        terminal: Iterable[object] = (),
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        initial: ArrayLike | str | int | None = None,
        duration: ArrayLike | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> MDP:
        """An MDP from the joint dynamics p(s', r | s, a).

        Args:
            dynamics: `dynamics[state][action]` or `dynamics[state, action]` is a list of `(probability,
                next state, reward)`, or a dict `{(next state, reward): probability}`. States and actions are
                numbers or names. An action that is left out is not available.
            discount: From 0 to 1, which is the default.
            rewards: The possible rewards, if `dynamics` is an array of probabilities `[s, a, s', k]`.
            terminal: States where a trip ends.
            states: The states' names in order. By default, the order in which they appear.
            actions: The same for the actions.
            initial: The distribution of the first state, or one state. Even by default.
            duration: `[s, a]` or `[a]`, the time that each action takes, 1 by default.
            measures: What to report beside the return, by name.

        Returns:
            The MDP. Outcomes that share a next state keep their mean reward, and their spread as `reward_variance`.
        """
        found = (
            outcomes.listed_outcomes(dynamics)
            if rewards is None
            else outcomes.tabulated_outcomes(dynamics, rewards)
        )
        arguments = outcomes.mdp_arguments(found, states, actions)
        arguments["terminal"] += [terminal] if isinstance(terminal, str | int) else list(terminal)
        return cls(**arguments, discount=discount, initial=initial, duration=duration, measures=measures)

    @classmethod
    def from_gymnasium(
        cls,
        environment: Any,
        discount: float = 1.0,
        *,
        initial: ArrayLike | str | int | None = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> MDP:
        """An MDP from a Gymnasium toy-text environment, or from its table `P`.

        Nothing is earned after an outcome that is flagged as terminated. Where such an outcome leads to a
        state that the table lets go on, as in Taxi, it leads here to one more state, added at the end.

        Args:
            environment: One with a table `P` that describes it in full, or that table.
            discount: From 0 to 1, which is the default.
            initial: The distribution of the first state, or one state. By default the environment's, or else even.
            states: Names for the states. By default their numbers.
            actions: Names for the actions. By default their numbers.
            measures: What to report beside the return, by name.

        Returns:
            The MDP.
        """
        inner = getattr(environment, "unwrapped", environment)
        if getattr(inner, "fickle_passenger", False):
            raise InputError(
                "With fickle_passenger=True the passenger changes destination outside the table P, which so "
                "describes another world. Make the environment without it."
            )
        table = getattr(inner, "P", inner)
        if not isinstance(table, Mapping | Sequence):
            raise InputError(f"{environment} has no table P of outcomes. Toy-text environments have one.")
        arguments = outcomes.mdp_arguments(outcomes.listed_outcomes(table), states, actions)
        start: Any = getattr(inner, "initial_state_distrib", None) if initial is None else initial
        if start is None:
            start = np.full(len(table), 1 / len(table))
        if np.ndim(start) == 1 and len(start) == len(table):
            start = np.pad(start, (0, len(arguments["states"]) - len(table)))
        return cls(**arguments, discount=discount, initial=start, measures=measures)

    def _blocks(self) -> Sequence[Block]:
        return [f"An MDP with {self._size_in_words()}."]


def _is_nested(table: Any) -> bool:
    """Whether `table` is lists by state and then by action, in which None may stand."""

    def is_list(item: Any) -> bool:
        return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.dtype == object)

    return (
        is_list(table) and any(map(is_list, table)) and all(row is None or np.iterable(row) for row in table)
    )


def _filled(what: str, nested: Any, n_actions: int = 0, blank: float = 0.0) -> tuple[np.ndarray, Bools]:
    """An array with `blank` in place of each None, and `[s, a]`: whether the entry was given."""
    n_actions = n_actions or max(len(row) for row in nested if row is not None)
    supplied = np.zeros((len(nested), n_actions), bool)
    table = None
    for state, row in enumerate(nested):
        if row is not None and len(row) != n_actions:
            raise InputError(
                f"{what} lists {len(row)} actions for state {state}, where {n_actions} are needed. The axes are "
                "[state, action, next state], and None stands for an action that is not available."
            )
        for action, entry in enumerate(() if row is None else row):
            if entry is None:
                continue
            values = checks.as_table(f"{what} at state {state}, action {action}", entry)
            table = np.full((*supplied.shape, *values.shape), blank) if table is None else table
            if values.shape != table.shape[2:]:
                raise InputError(
                    f"{what} has {values.size} numbers at state {state}, action {action}, "
                    f"but {table[0, 0].size} in the entries before it."
                )
            table[state, action], supplied[state, action] = values, True
    return np.zeros((*supplied.shape, len(nested))) if table is None else table, supplied
