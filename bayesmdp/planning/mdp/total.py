"""The total reward without a discount, by policy iteration over the policies that surely end."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.planning.mdp.attempt import Attempt
from bayesmdp.planning.mdp.choices import Choices
from bayesmdp.scoring.table.chain import ENDLESS_REMEDY
from bayesmdp.scoring.table.linear import SingularError


class Valued(NamedTuple):
    """A policy with its exact values, their `error`, and the `slack` within which two choices are tied."""

    policy: Ints
    value: Floats
    continuation: Floats
    error: float
    slack: float


class _EndlessGainError(ArithmeticError):
    """An improvement closed a loop through the state `args[0]`, so that loop must pay."""


class Total:
    """States between which a policy can move for nothing are merged, so that no policy can dawdle unnoticed."""

    def __init__(self, choices: Choices, rounding: float, tol: float, name: Callable[[int], str]) -> None:
        self._choices, self._rounding, self._tol, self._name = choices, rounding, tol, name
        self._free = choices.repeatable(choices.reward == 0)
        self._merged, self._group = choices.merged(self._free)
        distance = choices.distance(np.ones_like(self._free), choices.owner[self._free])
        if np.isinf(distance).any():
            raise _no_total(f"from {name(int(distance.argmax()))}, no policy ever stops gaining or paying.")

    def policy_iteration(self, guess: Floats | None) -> Iterator[Valued]:
        """Ever better policies. The first is greedy for `guess[s]`, or else heads straight for the end."""
        merged = self._merged
        worth = None if guess is None else merged.reward + merged.moves @ self._by_group(guess)
        try:
            for found in _policy_iteration(merged, _first_policy(merged, worth), self._rounding, self._tol):
                yield found._replace(value=found.value[self._group], continuation=found.value[self._group])
        except _EndlessGainError as error:
            raise _no_total(
                f"a policy can return to {self._named(error.args[0])} forever, and gain on the way."
            ) from None

    def shortfall(self, found: Valued, attempt: Attempt) -> float:
        """A bound on how much more than `found.value` any policy earns."""
        merged, value = self._merged, self._by_group(found.value)
        advantage = merged.reward + merged.moves @ value - value[merged.owner]
        bound: Floats | float = np.inf
        if advantage.max() <= 2 * found.slack:
            even = merged.repeatable(advantage >= -found.slack)
            if len(losing := merged.owner[even & (value[merged.owner] < -found.slack)]):
                raise _no_total(
                    f"at {self._named(losing[0])} it is best to go round forever, on rewards that cancel out "
                    "and never settle."
                )
            noise = self._rounding * np.abs(value).max()
            bound = most_gained(merged, advantage, even, noise, attempt)
        return float(np.minimum(bound, self._ceiling() - value).max())

    def first_best(self, found: Valued) -> Ints:
        """Of tied choices, those that near the end come first: the others may never collect the value."""
        choices = self._choices
        tied = choices.reward + choices.moves @ found.value >= found.value[choices.owner] - found.slack
        return choices.towards(tied | self._free, self._free & (found.value[choices.owner] <= found.slack))

    def start_of_sweeps(self, best: Valued, from_below: bool) -> Floats:
        """Zeros, unless sweeps from there could settle on a gain that is taken just before time runs out."""
        choices = self._choices
        if not from_below and choices.reward.min() < 0 < choices.reward.max():
            even = choices.repeatable(
                choices.near_best(choices.reward + choices.moves @ best.value, best.slack)
            )
            from_below = bool(np.isin(choices.owner[~self._free], choices.owner[even]).any())
        return next(self.policy_iteration(None)).value if from_below else np.zeros(choices.n_states)

    def _ceiling(self) -> Floats:
        """By group: the largest prize, if every reward comes with a chance that the trip is over. Else inf."""
        merged = self._merged
        stops = merged.moves[:, [-1]].toarray().ravel()
        is_over, paying = merged.best(1.0 - stops) == 0, merged.reward > 0
        with np.errstate(divide="ignore"):
            prize = (merged.reward[paying] / (merged.moves @ is_over)[paying]).max(initial=0)
        return np.where(is_over, 0, prize * (1 + self._rounding))

    def _by_group(self, value: Floats) -> Floats:
        grouped = np.zeros(self._merged.n_states)
        grouped[self._group] = value
        return grouped

    def _named(self, group: int) -> str:
        return self._name(int((self._group == group).argmax()))


def dead_ends(choices: Choices) -> Bools:
    """`[s]`: the states from which every policy may have to pay for ever, if none can gain there."""
    everything = np.ones(len(choices.owner), bool)
    ends, allowed = choices.owner[choices.repeatable(choices.reward == 0)], everything
    while True:
        doomed = np.isinf(choices.distance(allowed, ends))
        if (safe := allowed & (choices.moves @ doomed == 0) & ~doomed[choices.owner]).sum() == allowed.sum():
            break
        allowed = safe
    if not doomed.any():
        return doomed
    return doomed & (choices.reward[choices.repeatable(everything) & doomed[choices.owner]] <= 0).all()


def most_gained(choices: Choices, advantage: Floats, even: Bools, noise: float, attempt: Attempt) -> Floats:
    """`[s]`: a bound on the expected sum of `advantage[choice]` under any policy, or inf if none is found.

    Each advantage may be off by `noise`, and those of the repeatable choices `even` count as nothing.
    """
    merged, group = Choices(choices.moves, advantage + 2 * noise, choices.owner).merged(even)
    try:
        for found in _policy_iteration(merged, _first_policy(merged, merged.reward), np.finfo(float).eps, 0):
            if (merged.best(merged.reward + merged.moves @ found.value) - found.value).max() <= noise:
                return found.value[group] + noise
            if attempt.is_late:
                break
    except SingularError, _EndlessGainError:
        pass
    return np.full(choices.n_states, np.inf)


def _first_policy(merged: Choices, worth: Floats | None) -> Ints:
    """A policy that surely ends, and is greedy for `worth[choice]` wherever that can end."""
    end = merged.n_states - 1
    direct = merged.towards(np.ones(len(merged.owner), bool), merged.owner == end)
    if worth is None:
        return direct
    greedy = merged.first(merged.near_best(worth))
    return np.where(np.isfinite(merged.distance(greedy, np.array([end]))), greedy, direct)


def _policy_iteration(merged: Choices, policy: Ints, rounding: float, tol: float) -> Iterator[Valued]:
    seen = set()
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        chain = merged.chain(policy)
        if chain.recurrent[:-1].any():
            raise _EndlessGainError(int(chain.recurrent.argmax()))
        value = chain.until_recurrent(chain.reward)
        worth = merged.reward + merged.moves @ value
        noise = np.abs(worth[policy] - value).max() + rounding * np.abs(value).max()
        slack = noise * 4 + min(noise * chain.longest_passage, tol / (8 * chain.longest_passage))
        yield Valued(policy, value, value, noise * chain.longest_passage, slack)
        policy = merged.improved(policy, merged.near_best(worth, slack), worth)


def _no_total(cause: str) -> InputError:
    return InputError(f"The total reward has no finite value: {cause} {ENDLESS_REMEDY}")
