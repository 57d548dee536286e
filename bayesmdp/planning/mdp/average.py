"""The long-run reward per step, by policy iteration that allows for periods and for several closed classes."""

from collections.abc import Iterator

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.planning.mdp.attempt import Attempt
from bayesmdp.planning.mdp.choices import Choices
from bayesmdp.planning.mdp.total import Valued, most_gained
from bayesmdp.scoring.table.linear import SingularError


class Average:
    """An evaluation's `value` is the gain, and its `continuation` the bias."""

    def __init__(self, choices: Choices, rounding: float, tol: float) -> None:
        self._choices, self._rounding, self._tol = choices, rounding, tol

    def policy_iteration(self, guess: Floats | None) -> Iterator[Valued]:
        """Ever better policies: by the gain that they lead to, and then by bias. The first is greedy for `guess`."""
        choices, seen = self._choices, set()
        policy = choices.first(
            choices.near_best(choices.reward + (0 if guess is None else choices.moves @ guess))
        )
        while (key := hash(policy.tobytes())) not in seen:
            seen.add(key)
            chain = choices.chain(policy)
            gain, bias = chain.gain_and_bias()
            noise = self._rounding * (np.abs(bias).max() + np.abs(gain).max())
            if noise > 1e-3 * np.abs(chain.reward).max():
                raise SingularError
            slack = 4 * noise + min(1000 * noise, self._tol / 4)
            found = Valued(policy, gain, bias, chain.gain_error(gain, bias, self._rounding), slack)
            yield found
            policy = choices.improved(policy, *self._best(found))

    def shortfall(self, found: Valued, attempt: Attempt) -> float:
        """A bound on how much more than `found.value` any policy earns.

        In the long run only repeatable choices count. Within a group of them, no policy beats the best that
        one step adds to the bias. What is left is the chance of ending in a better group.
        """
        choices, gain, bias = self._choices, found.value, found.continuation
        repeatable = choices.repeatable(np.ones(len(choices.owner), bool))
        group = choices.groups(repeatable)
        level = np.full(group.max() + 1, -np.inf)
        np.maximum.at(level, group, gain)
        level = level[group]
        added = choices.reward + choices.moves @ bias - (bias + level)[choices.owner]
        within = max(added[repeatable].max(), 0) + self._rounding * (np.abs(bias).max() + np.abs(gain).max())
        between = level.max() - level
        if between.max() > within and not attempt.is_over:
            drift = choices.moves @ level - level[choices.owner]
            between = np.minimum(
                between, most_gained(choices, drift, repeatable, self._rounding * np.abs(gain).max(), attempt)
            )
        return float(within + (level - gain + between).max())

    def first_best(self, found: Valued) -> Ints:
        return self._choices.first(self._best(found)[0])

    def start_of_sweeps(self, best: Valued, from_below: bool) -> Floats:
        return np.zeros(self._choices.n_states)

    def _best(self, found: Valued) -> tuple[Bools, Floats]:
        """`[choice]` each: whether it is among the best, and its reward plus the bias that it leads to."""
        choices = self._choices
        gain_slack = min(2 * found.error, found.slack) + 4 * self._rounding * np.abs(found.value).max()
        keeps_gain = choices.near_best(choices.moves @ found.value, gain_slack)
        worth = np.where(keeps_gain, choices.reward + choices.moves @ found.continuation, -np.inf)
        return choices.near_best(worth, found.slack), worth
