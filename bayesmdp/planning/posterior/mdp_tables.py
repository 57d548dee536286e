"""What the search for the best fixed table asks of an ensemble, with a horizon and without.

A table here is `[t, s]`. Without a horizon it has one row, which serves every step.
"""

import math
import warnings
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import ConvergenceWarning, InputError
from bayesmdp.planning.mdp.each import solve_each_mdp
from bayesmdp.planning.tolerance import reward_span
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble
from bayesmdp.scoring.table.criteria import action_values, final_values
from bayesmdp.scoring.table.value import table_value
from bayesmdp.scoring.table.visits import step_distributions

_STEPS_THAT_GUIDE = 30
_MOST_NUMBERS = 10**8
# What Python spends on one step or solve, in probabilities read.
_CALL = 100_000


class Relaxed(NamedTuple):
    """Each draw follows its own optimum.

    Attributes:
        upper: The mean of their returns, which no one table exceeds.
        table: The actions that the draws regret least.
        regret: `[t, draw, s]`, by how much.
    """

    upper: float
    table: Ints
    regret: Floats


class Stationary:
    """`settings` are the criterion, horizon and terminal values. `cost` is the work of one `relaxed`."""

    def __init__(self, ensemble: Ensemble, **settings: Any) -> None:
        self.ensemble, self.settings, self.steps = ensemble, settings, 1
        self.weights = ensemble.weights
        is_discounted = ensemble.discount < 1 and settings["criterion"] != "average"
        self.cost = (1 if is_discounted else 30) * 10 * (len(ensemble.rows.chances) + _CALL)

    def policy(self, table: Ints) -> TablePolicy:
        return TablePolicy(table[0], self.ensemble.states, self.ensemble.actions)

    def value(self, table: Ints) -> float:
        """The mean return. A table whose total is not finite is never chosen."""
        try:
            return float(
                table_value(self.policy(table), self.ensemble, **self.settings).initial_value @ self.weights
            )
        except InputError:
            return -math.inf

    def visits(self, table: Ints) -> Floats:
        """`[t, draw, s]`: roughly, how much each decision matters."""
        weights = repeat(self.policy(table).probabilities, _STEPS_THAT_GUIDE)
        return (
            np.sum(list(step_distributions(weights, self.ensemble)), axis=0, keepdims=True)
            * self.weights[:, None]
        )

    def relaxed(self, allowed: Bools) -> Relaxed | None:
        """The optimum of each draw among the actions `allowed[t, s, a]`, or None if it is not finite."""
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                each = solve_each_mdp(
                    self.ensemble.restricted(allowed[0]),
                    tol=1e-9 * reward_span(self.ensemble),
                    **self.settings,
                )
        except InputError:
            if (allowed == self.ensemble.available).all():
                raise
            return None
        actions, regret = _least_regret(each.q, self.weights, each.action_shares)
        return Relaxed(each.initial_value @ self.weights + each.error, actions[None], regret[None])

    def neighbours(self, table: Ints) -> Iterator[Ints]:
        """Tables that promise more: with every change that looks good, then with only the better half, and so on."""
        q = table_value(self.policy(table), self.ensemble, **self.settings).q
        worth = _weighted(q, self.visits(table)[0])
        gain = worth.max(axis=1) - worth[np.arange(len(worth)), table[0]]
        states = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]
        while len(states):
            changed = table.copy()
            changed[0, states] = worth[states].argmax(axis=1)
            yield changed
            states = states[: len(states) // 2]


class ByStep(Stationary):
    def __init__(self, ensemble: Ensemble, **settings: Any) -> None:
        self.ensemble, self.settings, self.steps = ensemble, settings, settings["horizon"]
        self.weights, first = ensemble.weights, ensemble.at(0)
        self.cost = self.steps * (2 * len(first.rows.chances) + 10 * first.expected_reward.size + _CALL)
        if self.steps * ensemble.initial.size > _MOST_NUMBERS:
            raise InputError(
                f"One table for all draws needs steps times draws times states to be at most {_MOST_NUMBERS:,}. "
                "Take fewer draws, or leave out the horizon and give a discount."
            )

    def policy(self, table: Ints) -> TablePolicy:
        return TablePolicy(table, self.ensemble.states, self.ensemble.actions)

    def visits(self, table: Ints) -> Floats:
        return (
            np.array(list(step_distributions(self.policy(table).probabilities, self.ensemble)))
            * self.weights[:, None]
        )

    def relaxed(self, allowed: Bools) -> Relaxed:
        value = final_values(self.ensemble, self.settings["terminal_value"])
        table, regret = np.empty(allowed.shape[:2], np.intp), np.empty((self.steps, *value.shape))
        for step in reversed(range(self.steps)):
            q = np.where(
                allowed[step], action_values(self.ensemble.at(step), self.ensemble.discount, value), -np.inf
            )
            table[step], regret[step] = _least_regret(q, self.weights, 0.0)
            value = regret[step] + q[:, np.arange(q.shape[1]), table[step]]
        return Relaxed(float((value * self.ensemble.initial).sum(axis=1) @ self.weights), table, regret)

    def neighbours(self, table: Ints) -> Iterator[Ints]:
        """Backwards, the best row for each step given all the others. That can never earn less."""
        value = final_values(self.ensemble, self.settings["terminal_value"])
        visits, table = self.visits(table), table.copy()
        for step in reversed(range(self.steps)):
            q = action_values(self.ensemble.at(step), self.ensemble.discount, value)
            table[step] = _weighted(q, visits[step]).argmax(axis=1)
            value = q[:, np.arange(q.shape[1]), table[step]]
        yield table


def _least_regret(q: Floats, weights: Floats, votes: Floats | float) -> tuple[Ints, Floats]:
    actions = (np.tensordot(weights + 1e-100, q, 1) + 1e-9 * votes).argmax(axis=1)
    return actions, q.max(axis=2) - q[:, np.arange(len(actions)), actions]


def _weighted(q: Floats, visits: Floats) -> Floats:
    """`[s, a]`: the sum of `q` over the draws, by how often each comes to the state. Where none does, all count."""
    return np.einsum("dsa,ds->sa", q, visits + 1e-100)
