"""A problem in which measures have prices, so that any solver can weigh them against the reward."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.planned import PlannedController, TableWithMemory
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems.ensemble import each_stage
from bayesmdp.problems.restating import in_stages, restated
from bayesmdp.problems.tables import once_each


class Priced:
    """A chance of ever entering some states, or a change of action, is a sum over steps only given a memory.

    So state `m * S + s` is `s` with the memory `m`: a bit for each such chance, and then the last action, from 1.
    """

    def __init__(self, problem: Any, names: Sequence[str], horizon: int) -> None:
        self._original, self._names, self._horizon = problem, names, horizon
        kinds = [problem.measures[name].kind for name in names]
        self._marks = {
            name: self._marked(name) for name, kind in zip(names, kinds, strict=True) if kind == "ever"
        }
        self._flags, self._lasts = 2 ** len(self._marks), problem.n_actions + 1 if "change" in kinds else 1
        self._bits = sum(
            (marked << at for at, marked in enumerate(self._marks.values())), np.zeros(problem.n_states, int)
        )
        self._memory, self._origin = np.divmod(
            np.arange(self._flags * self._lasts * problem.n_states), problem.n_states
        )
        self.remembers = len(self._origin) > problem.n_states
        self._problem = each_stage(problem, self._remembering) if self.remembers else problem
        self._costs = once_each(self._costs_of)

    def problem(self, worth: float, prices: Floats) -> Any:
        """The problem that pays `worth` times the return, less the `prices` times the measures."""

        def priced(stage: Any, step: int) -> Any:
            reward = worth * stage.discount**step * stage.expected_reward - np.tensordot(
                prices, self._costs(stage), 1
            )
            return stage.paying(reward * stage.available, discount=1.0, measures={})

        if self._problem.discount == 1 and not self._problem.has_stages:
            return priced(self._problem, 0)
        return in_stages([priced(self._problem.at(step), step) for step in range(self._horizon)])

    def plan(self, policy: Any) -> Any:
        """A solver's policy for `problem`, as one for the original."""
        if isinstance(policy, AlphaPolicy) and not self._original.has_durations:
            return PlannedController.of(policy, self._horizon)  # Its vectors are not in units of the reward.
        return (
            self._controller(policy.table) if self.remembers and isinstance(policy, TablePolicy) else policy
        )

    def _marked(self, name: str) -> Ints:
        values = self._original.measures[name].values.reshape(-1, self._original.n_states)
        if not np.isin(values, (0, 1)).all() or (values != values[0]).any():
            raise InputError(
                f"To be limited, the measure {name!r} must be 0 or 1 in each state, alike in all draws."
            )
        return values[0].astype(int)

    def _after(self, memory: Any, action: Any, state: Any) -> Ints:
        return (memory % self._flags | self._bits[state]) + self._flags * (action + 1) * (self._lasts > 1)

    def _remembering(self, stage: Any) -> Any:
        longer = restated(
            stage, self._origin, lambda s, a, to: self._after(self._memory[s], a, to) * stage.n_states + to
        )
        return longer.with_fields(duration=None if stage.duration is None else stage.duration[self._origin])

    def _costs_of(self, stage: Any) -> Floats:
        """`[measure, ..., s, a]`: what each step adds to each measure."""
        costs = np.zeros((len(self._names), *stage.expected_reward.shape))
        for cost, name in zip(costs, self._names, strict=True):
            values, kind = stage.measures[name].values, stage.measures[name].kind
            if kind == "ever":
                is_new = self._memory >> list(self._marks).index(name) & 1 == 0
                cost += stage.mean_over_next_state(values[..., None, None, :]) * is_new[:, None]
            elif kind == "change":
                last = self._memory // self._flags - 1
                cost += (
                    np.abs(values[..., None, :] - values[..., last, None])
                    * (last >= 0)[:, None]
                    / max(self._horizon - 1, 1)
                )
            else:
                cost += values / (self._horizon if kind == "mean" else 1)
        return costs

    def _controller(self, table: Ints) -> Controller:
        """From `table[t, m * S + s]`."""
        problem, n_memories = self._original, self._flags * self._lasts
        shape, states = (self._horizon + 1, n_memories, problem.n_actions), np.arange(problem.n_states)
        time, memory, action = (index[..., None] for index in np.indices(shape).reshape(3, -1))
        durations = np.array(
            [np.ones(s.available.shape) if s.duration is None else s.duration for s in problem.stages]
        )

        def entered(time: Any, memory: Any) -> Ints:
            chosen = table[np.minimum(time, self._horizon - 1), memory * len(states) + states]
            ends = np.minimum(
                time + durations[time % len(durations), states, chosen].astype(int), self._horizon
            )
            return np.ravel_multi_index(np.broadcast_arrays(ends, memory, chosen), shape)

        successor = entered(time, self._after(memory, action, states))
        graph = Controller.entered_at(
            entered(0, 0), action.ravel(), successor, self._horizon, states_seen=True
        )
        return TableWithMemory(**vars(graph), shape=shape)
