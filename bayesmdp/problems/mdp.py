"""Markov decision problems."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from bayesmdp.core.display import Block
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.tables import Tables, checked_dynamics


class MDP(Tables):
    """A finite Markov decision problem."""

    def __init__(
        self,
        transition: Any,
        reward: Any,
        discount: float = 1.0,
        *,
        initial: ArrayLike | str | int | None = None,
        available: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> None:
        self._store(
            **checked_dynamics(
                transition,
                reward,
                discount=discount,
                initial=initial,
                available=available,
                states=states,
                actions=actions,
                measures=measures,
            )
        )

    def _blocks(self) -> Sequence[Block]:
        return [f"An MDP with {self._size_in_words()}."]
