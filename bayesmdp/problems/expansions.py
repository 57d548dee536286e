"""Stages and durations as problems that have neither, so that one set of solvers and scorers serves them all.

Each expansion makes copies of the states. In a POMDP, a last observation is added for where the agent has no say.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.errors import InputError
from bayesmdp.problems.ensemble import each_stage
from bayesmdp.problems.restating import restated, rows_by_draw
from bayesmdp.problems.tables import Tables, once_each

_MOST_PAIRS = 50_000_000


@dataclass(frozen=True)
class Expansion:
    """A problem in place of an `original`. Its first states, in each stage that it unrolls, are the original's.

    Attributes:
        origin: `[s]`, the original state of which each is a copy.
        ready: `[s]`, whether the agent chooses there. Elsewhere it waits, or the trip is over.
        cycle: The number of stages that were unrolled, or 0.
        tick: Under the average criterion, the time that a step of `problem` stands for, if it is not 1.
        keeps_spread: Whether the return of a single trip is the original's, and not only its mean.
    """

    original: Any
    problem: Any
    origin: Ints
    ready: Bools
    cycle: int = 0
    tick: float | None = None
    keeps_spread: bool = True

    @classmethod
    def none(cls, problem: Tables) -> Expansion:
        return cls(problem, problem, np.arange(problem.n_states), np.ones(problem.n_states, bool))

    @classmethod
    def in_steps(cls, problem: Tables) -> Expansion:
        """With a step for each unit of time. Stages stay as they are."""
        return _stepped(problem) if problem.has_durations else cls.none(problem)

    @classmethod
    def endless(cls, problem: Tables, *, average: bool = False, for_tables: bool = False) -> Expansion:
        """With neither stages nor durations, for sums with no end or for the long-run `average`."""
        if problem.has_stages:
            steps = cls.in_steps(problem)
            count = len(problem.stages)
            origin, ready = np.tile(steps.origin, count), np.tile(steps.ready, count)
            return cls(problem, unrolled(steps.problem.stages, 0), origin, ready, count, keeps_spread=False)
        if not problem.has_durations:
            return cls.none(problem)
        if average:
            return _per_unit_of_time(problem) if for_tables else _stepped(problem)
        return _ending_by_chance(problem)

    def folded(self, values: Any, axis: int = -1) -> Any:
        """From a number for each state along `axis`, those of the original's: `[stage, s]` for a cycle."""
        values = np.moveaxis(values, axis, -1)
        kept = values.reshape(*values.shape[:-1], self.cycle or 1, -1)[..., : self.original.n_states]
        if not self.cycle:
            return np.ascontiguousarray(np.moveaxis(kept[..., 0, :], -1, axis))
        return np.ascontiguousarray(np.moveaxis(kept, (-2, -1), (axis - 1, axis)))

    def final(self, values: Floats) -> Floats:
        """`[draw, s]`: terminal values, discounted for the time that is still to wait."""
        waits = np.arange(len(self.origin)) // self.original.n_states
        return values[..., self.origin] * self.original.discount**waits


def _stepped(problem: Tables) -> Expansion:
    """Copy k of a state has k steps to wait. A POMDP shows its observation at once, so later copies are silent."""
    problem.check_whole_durations("stages, a horizon or a simulation")
    if changes := [name for name, measure in problem.measures.items() if measure.kind == "change"]:
        raise InputError(f"The measure {changes[0]!r} is of kind 'change', which cannot go with a duration.")
    size, longest = (
        problem.n_states,
        int(max(1 if s.duration is None else s.duration.max() for s in problem.stages)),
    )
    if 2 * longest * problem.initial.size * problem.n_actions > _MOST_PAIRS:
        raise InputError(
            f"A duration of {longest:,} steps is too long to follow step by step. Use a larger unit."
        )
    silent = 0 if problem.observations is None else longest
    left = np.append(np.arange(longest), np.arange(max(silent - 1, 0))).repeat(size)
    origin, ready = np.arange(len(left)) % size, left == 0
    onward = (silent + left - 1) * size + origin

    def step(stage: Any) -> Any:
        copy = (
            np.zeros(stage.available.shape, int) if stage.duration is None else stage.duration.astype(int) - 1
        )
        speaks = np.arange(len(left)) < longest * size
        return restated(stage, origin, lambda s, a, to: copy[origin[s], a] * size + to, ready, onward, speaks)

    return Expansion(problem, each_stage(problem, step), origin, ready)


def _ending_by_chance(problem: Any) -> Expansion:
    """A longer action is discounted more, which is the same as a chance that the trip ends."""
    if problem.discount == 1:
        return replace(Expansion.none(problem), problem=problem.with_fields(duration=None))
    shortest, size = problem.duration.min(), problem.n_states
    origin, ready = np.arange(size + 1) % size, np.arange(size + 1) < size
    longer = restated(problem.paying(), origin, lambda s, a, to: to, ready, np.full(size + 1, size), ready)
    goes_on = rows_by_draw(
        problem, np.vstack([problem.discount ** (problem.duration - shortest), np.ones(problem.n_actions)])
    )
    ends = sp.csr_array((1 - goes_on, np.full(len(goes_on), size), np.arange(len(goes_on) + 1)))
    moves = sp.csr_array(sp.diags_array(goes_on) @ longer.transition + ends)
    moves.eliminate_zeros()
    plain = longer.with_fields(transition=moves, discount=float(problem.discount**shortest))
    return Expansion(problem, plain, origin, ready, keeps_spread=False)


def _per_unit_of_time(problem: Any) -> Expansion:
    """Schweitzer's transformation: a longer action pays by the tick, and moves on in only a share of the ticks."""
    tick = float(problem.duration.min())
    moving, pairs = rows_by_draw(problem, tick / problem.duration), problem.available.size
    own = np.arange(len(moving)) % pairs // problem.n_actions
    stays = (1 - moving) * rows_by_draw(problem, problem.available)
    moves = sp.diags_array(moving) @ problem.sparse_transition
    moves = sp.csr_array(moves + sp.csr_array((stays, own, np.arange(len(own) + 1)), moves.shape))
    moves.eliminate_zeros()
    plain = problem.paying(problem.expected_reward / problem.duration, transition=moves, duration=None)
    return replace(Expansion.none(problem), problem=plain, tick=tick, keeps_spread=False)


def unrolled(stages: tuple[Any, ...], after_last: int) -> Any:
    """One problem whose state `k * S + s` is `s` in stage `k`. The last stage leads to the stage `after_last`."""
    first, count, size = stages[0], len(stages), stages[0].n_states
    following, sparse = [*range(1, count), after_last], once_each(lambda stage: stage.sparse_transition)
    parts = [sparse(stage) for stage in stages]
    moves = sp.csr_array(
        (
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.indices + size * to for part, to in zip(parts, following, strict=True)]),
            np.append(0, np.concatenate([np.diff(part.indptr) for part in parts]).cumsum()),
        ),
        (count * parts[0].shape[0], count * size),
    )
    if first.initial.ndim > 1:
        moves = moves[np.arange(moves.shape[0]).reshape(count, len(first.initial), -1).swapaxes(0, 1).ravel()]
    initial = np.zeros((*first.initial.shape[:-1], count * size))
    initial[..., :size] = first.initial
    seen = None
    if first.observations is not None:
        seen = np.concatenate([stages[stage - 1].observation for stage in range(count)], axis=-2)
    return first.paying(
        np.concatenate([stage.expected_reward for stage in stages], axis=-2),
        transition=moves,
        observation=seen,
        available=np.vstack([stage.available for stage in stages]),
        initial=initial,
        states=range(count * size),
        known=None,
        measures={},
    )
