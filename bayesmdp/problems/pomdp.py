"""Partially observable Markov decision problems."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block
from bayesmdp.problems.arguments import checked_dynamics, checked_observations
from bayesmdp.problems.checks import Names
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.tables import Tables


class POMDP(Tables):
    """A finite problem whose state is hidden. In a step: act, the state moves, observe, collect the reward.

    Args:
        transition: `[s, a, s']`, or sparse as for `MDP`.
        observation: `[a, s', o]`, the chance of each observation after the state has moved.
        reward: `[s]`, `[s, a]` or `[s, a, s']`.
        discount: From 0 to 1, which is the default. The first reward is not discounted.
        initial: The first belief, or one state. Even by default.
        observation_reward: `[a, o]`, paid on top of `reward`, as a catch is.
        terminal: States where a trip ends, whatever their rows say.
        available: `[s, a]` or `[a]`, False where the action cannot be taken. It must be equal in states that the
            agent cannot tell apart.
        duration: `[s, a]` or `[a]`, the time that each action takes, as for `MDP`. It must be equal in them too.
        reward_variance: `[s, a]`, the variance of a step's reward that the tables leave out, such as that among
            the catches which one observation stands for. It is 0 by default, and changes no mean.
        known: For each state, a label for the part of it that the actions and observations always reveal.
        states: Names for the states.
        actions: Names for the actions.
        observations: Names for the observations.
        measures: What to report beside the return, by name.

    Examples:
        >>> import bayesmdp as bm
        >>> stay, noisy = [[1, 0], [0, 1]], [[0.8, 0.2], [0.2, 0.8]]
        >>> guess = bm.POMDP(list(zip(stay, stay)), [noisy, noisy], reward=[[1, 0], [0, 1]])
        >>> round(bm.solve(guess, horizon=2).lower, 2)
        1.3
    """

    observation: Floats
    observations: Names

    def __init__(
        self,
        transition: Any,
        observation: ArrayLike,
        reward: Any,
        discount: float = 1.0,
        initial: ArrayLike | str | int | None = None,
        *,
        observation_reward: ArrayLike | None = None,
        terminal: Iterable[object] | str | int = (),
        available: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        reward_variance: ArrayLike | None = None,
        known: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        observations: Iterable[object] | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> None:
        dynamics = checked_dynamics(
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
        seen = checked_observations(
            dynamics,
            observation,
            observation_reward=observation_reward,
            observations=observations,
            known=known,
        )
        self._store(**self._from_checked(**dynamics | seen)._completed(terminal)._fields())

    def _blocks(self) -> Sequence[Block]:
        return [f"A POMDP with {self._size_in_words()}."]
