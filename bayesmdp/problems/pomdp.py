"""Partially observable Markov decision problems."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block
from bayesmdp.problems.checks import Names
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.tables import Tables, checked_dynamics, checked_observations


class POMDP(Tables):
    """A finite problem whose state is hidden. In a step: act, the state moves, observe, collect the reward.

    Args:
        transition: `[s, a, s']`, or a SciPy sparse matrix with row `s * A + a`.
        observation: `[a, s', o]`, the chance of each observation after the state has moved.
        reward: `[s, a]` or `[s, a, s']`.
        discount: From 0 to 1. The first reward is not discounted.
        initial: The first belief, or one state. Even by default.
        observation_reward: `[a, o]`, paid on top of `reward`, as a catch is.
        known: For each state, a label for the part of it that the actions and observations always reveal.
        states: Names for the states.
        actions: Names for the actions.
        observations: Names for the observations.
        measures: What to report beside the return, by name.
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
        self._store(**dynamics, **seen)

    @property
    def n_observations(self) -> int:
        return len(self.observations)

    def _blocks(self) -> Sequence[Block]:
        return [f"A POMDP with {self._size_in_words()}."]
