"""The transitions of all draws and stages on one shared pattern, as scoring and simulation read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.problems.expansions import Expansion

_PER_DRAW = ("chance", "reward", "expected_reward", "observation", "observation_reward", "initial")


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Arrays with a first axis of draws; a single problem is one draw. Their stages lie end to end.

    An entry is a triple (s, a, s') that some draw and stage allows. Those of `pair = s * A + a` run from
    `first_entry[pair]` to `first_entry[pair + 1]`.
    An MDP has one observation, which says nothing, until `seeing_states`.

    Attributes:
        expansion: The problem as it was given, and as these arrays have it: with no durations.
        draws: The number that each draw has there.
        first_entry: `[pair + 1]`.
        pair: `[entry]`.
        next_state: `[entry]`.
        first_chance: `[stage]`, where its entries start in `chance`. Stages that move alike share them.
        chance: `[draw, entry]`.
        reward: `[draw, stage and pair]` or `[draw, stage and entry]`, whichever the problem needs.
        reward_column: `[entry]`, the column of a stage's `reward` that the entry pays.
        view: `[stage, a]`, the action's row in the next two. Actions share one row if they all observe alike.
        observation: `[draw, view, s', o]`.
        observation_reward: `[draw, view, o]`.
        initial: `[draw, s]`.
        expected_reward: `[draw, stage and pair]`.
        measures: `[draw, stage and pair]`, `[draw, s]` or `[draw, a]` by name, as each measure's kind has it.
    """

    expansion: Expansion
    draws: Ints
    first_entry: Ints
    pair: Ints
    next_state: Ints
    first_chance: Ints
    chance: Floats
    reward: Floats
    reward_column: Ints
    view: Ints
    observation: Floats
    observation_reward: Floats
    initial: Floats
    expected_reward: Floats
    measures: dict[str, Floats]

    @classmethod
    def of(cls, supplied: Problem | Ensemble | Expansion) -> Dynamics:
        """A problem is followed in steps of one unit of time."""
        expansion = supplied if isinstance(supplied, Expansion) else Expansion.in_steps(supplied)
        problem, stages = expansion.problem, expansion.problem.stages
        initial = problem.initial.reshape(-1, problem.n_states).copy()
        n_draws, n_pairs = len(initial), problem.n_states * problem.n_actions
        movers, mover = _distinct(stages, lambda stage: id(stage.transition))
        triples = np.unique(np.concatenate([_triples(stage.transition, n_draws) for stage in movers]))
        pair, next_state = np.divmod(triples, problem.n_states)
        by_pair = all(not sp.issparse(s.reward) and s.reward.ndim == s.initial.ndim + 1 for s in stages)
        showers, shower = _distinct(
            stages, lambda stage: (id(stage.observation), id(stage.observation_reward))
        )
        seen, paid = zip(*(_views(stage, n_draws) for stage in showers), strict=True)
        counts = np.array([part.shape[1] for part in seen])

        def by_stage(table: Callable[[Any], Floats], among: Any = stages) -> Floats:
            return np.hstack([table(stage).reshape(n_draws, -1) for stage in among])

        def measured(name: str, kind: str) -> Floats:
            return by_stage(
                lambda stage: stage.measures[name].values, stages[: 1 if kind in ("ever", "change") else None]
            )

        return cls(
            expansion,
            np.arange(n_draws),
            first_entry=np.searchsorted(pair, np.arange(n_pairs + 1)),
            pair=pair,
            next_state=next_state,
            first_chance=mover * len(triples),
            chance=by_stage(lambda stage: _at(stage.transition, triples, n_draws), movers),
            reward=by_stage(
                lambda stage: stage.reward if by_pair else _entry_rewards(stage, triples, n_draws)
            ),
            reward_column=pair if by_pair else np.arange(len(pair)),
            view=(counts.cumsum() - counts)[shower, None]
            + np.arange(problem.n_actions) % counts[shower, None],
            observation=np.concatenate(seen, axis=1),
            observation_reward=np.concatenate(paid, axis=1),
            initial=initial,
            expected_reward=by_stage(lambda stage: stage.expected_reward),
            measures={name: measured(name, measure.kind) for name, measure in problem.measures.items()},
        )

    @property
    def problem(self) -> Any:
        return self.expansion.problem

    @property
    def n_stages(self) -> int:
        return len(self.view)

    @property
    def weights(self) -> Floats:
        """`[draw]`, which sum to 1."""
        weights = self.problem.weights[self.draws] + 1e-300
        return weights / weights.sum()

    def spread(self, trips: int) -> Ints:
        """The draw of each of `trips`, in proportion to the weights."""
        if not np.ptp(weights := self.weights):
            return evenly_spread(len(self), trips)
        return np.searchsorted(weights.cumsum()[:-1], (np.arange(trips) + 0.5) / trips)

    def seeing_states(self) -> Dynamics:
        """An MDP's dynamics as a controller meets them: each step's observation is the next state."""
        shape = (len(self), 1, self.problem.n_states)
        observation = np.broadcast_to(np.eye(shape[2]), (*shape, shape[2]))
        return replace(self, observation=observation, observation_reward=np.zeros(shape), view=0 * self.view)

    def take(self, draws: Ints | slice) -> Dynamics:
        """Some of the draws."""
        return replace(
            self,
            **{name: getattr(self, name)[draws] for name in ("draws", *_PER_DRAW)},
            measures={name: values[draws] for name, values in self.measures.items()},
        )

    def distinct(self) -> tuple[Ints, Ints]:
        """The first of each set of identical draws, and for each draw the position of its set."""
        tables = [getattr(self, name) for name in _PER_DRAW] + list(self.measures.values())
        parts = [
            fingerprints(np.ascontiguousarray(table).reshape(len(self), -1).view(int)) for table in tables
        ]
        _, first, group = np.unique(
            fingerprints(np.column_stack(parts)), return_index=True, return_inverse=True
        )
        return np.sort(first), np.argsort(np.argsort(first))[group]

    def __len__(self) -> int:
        return len(self.initial)

    @property
    def states_seen(self) -> bool:
        return self.problem.observations is None

    def mean_over_next_state(self, values: Floats) -> Floats:
        """`[draw, stage and pair]`: the mean of `values[draw, s']`."""
        terms = self.chance.reshape(len(self), -1, len(self.pair)) * values[:, None, self.next_state]
        means, used = np.zeros((*terms.shape[:2], len(self.first_entry) - 1)), np.diff(self.first_entry) > 0
        means[..., used] = np.add.reduceat(terms, self.first_entry[:-1][used], axis=2)
        return means[:, self.first_chance // len(self.pair)].reshape(len(self), -1)

    def mean_square_reward(self) -> Floats:
        """`[draw, stage and pair]`."""
        n_pairs = len(self.first_entry) - 1
        return np.hstack([s.mean_square_reward.reshape(-1, n_pairs)[self.draws] for s in self.problem.stages])


def evenly_spread(n_draws: int, trips: int) -> Ints:
    """The draw of each trip."""
    return (2 * np.arange(trips) + 1) * n_draws // (2 * trips)


def _distinct(stages: tuple[Any, ...], key: Callable[[Any], object]) -> tuple[list[Any], Ints]:
    """The first stage with each key, and for each stage the position of its own among those."""
    firsts: dict[object, tuple[int, Any]] = {}
    places = [firsts.setdefault(key(stage), (len(firsts), stage))[0] for stage in stages]
    return [stage for _, stage in firsts.values()], np.array(places)


def _triples(transition: Any, n_draws: int) -> Ints:
    if sp.issparse(transition):
        return _positions(transition) % (transition.shape[0] * transition.shape[1] // n_draws)
    return np.flatnonzero(transition.reshape(n_draws, -1).max(axis=0))


def _entry_rewards(stage: Any, triples: Ints, n_draws: int) -> Floats:
    if not sp.issparse(stage.reward) and stage.reward.ndim == stage.initial.ndim + 1:
        return stage.reward.reshape(n_draws, -1)[:, triples // stage.n_states]
    return _at(stage.reward, triples, n_draws)


def _views(problem: Problem | Ensemble, n_draws: int) -> tuple[Floats, Floats]:
    """`observation` and `observation_reward`, with a draw axis."""
    if problem.observation is None:
        return np.ones((n_draws, 1, problem.n_states, 1)), np.zeros((n_draws, 1, 1))
    seen = problem.observation.reshape(n_draws, *problem.observation.shape[-3:])
    supplied = 0.0 if problem.observation_reward is None else problem.observation_reward
    paid = np.broadcast_to(supplied, seen[:, :, 0].shape)
    count = 1 if (paid == paid[:, :1]).all() and (seen == seen[:, :1]).all() else problem.n_actions
    return seen[:, :count], paid[:, :count]


def _positions(table: sp.csr_array) -> Ints:
    """Where the stored entries would stand in the flattened dense table."""
    rows = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
    return rows * table.shape[1] + table.indices


def _at(table: Floats | sp.csr_array, triples: Ints, n_draws: int) -> Floats:
    """`[draw, entry]` from a dense or sparse table over (draw, s, a, s')."""
    if isinstance(table, np.ndarray):
        return table.reshape(n_draws, -1).take(triples, axis=1)
    size = table.shape[0] * table.shape[1] // n_draws
    draw, triple = np.divmod(_positions(table), size)
    entry = np.searchsorted(triples, triple).clip(max=len(triples) - 1)
    values = np.zeros((n_draws, len(triples)))
    possible = triples[entry] == triple
    values[draw[possible], entry[possible]] = table.data[possible]
    return values
