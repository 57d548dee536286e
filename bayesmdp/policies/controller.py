"""Finite-state controllers: policies that remember one node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesmdp.core.arrays import Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.policies.policy import Policy


@dataclass(frozen=True, eq=False, repr=False)
class Controller(Policy):
    """In `node`, take `action[node]`; on observing `o`, go to `successor[node, o]`.

    Every node has a successor for every observation, also for those that its maker thought impossible.
    A controller made for a finite `horizon` has a layer of nodes for each step, and serves only that long.
    """

    action: Ints
    successor: Ints
    start: int = 0
    horizon: int | None = None

    def _blocks(self) -> Sequence[Block]:
        return [f"A controller with {counted(len(self.action), 'node')}."]
