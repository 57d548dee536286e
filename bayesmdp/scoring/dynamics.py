"""The transitions of all draws on one shared pattern, as scoring and simulation read them."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.problems import Ensemble, Problem

_PER_DRAW = ("chance", "reward", "expected_reward", "observation", "observation_reward", "initial")


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Arrays with a first axis of draws; a single problem is one draw.

    An entry is a triple (s, a, s') that some draw allows. Those of `pair = s * A + a` run from
    `first_entry[pair]` to `first_entry[pair + 1]`.
    An MDP has one observation, which says nothing, until `seeing_states`.

    Attributes:
        first_entry: `[pair + 1]`.
        pair: `[entry]`.
        next_state: `[entry]`.
        chance: `[draw, entry]`.
        reward: `[draw, pair]` or `[draw, entry]`, whichever the problem needs.
        reward_column: `[entry]`, the column of `reward` that the entry pays.
        view: `[a]`, the action's row in the next two. Actions share one row if they all observe alike.
        observation: `[draw, view, s', o]`.
        observation_reward: `[draw, view, o]`.
        initial: `[draw, s]`.
        expected_reward: `[draw, pair]`.
        measures: `[draw, pair]`, `[draw, s]` or `[draw, a]` by name, as each measure's kind has it.
    """

    problem: Problem | Ensemble
    first_entry: Ints
    pair: Ints
    next_state: Ints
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
    def of(cls, problem: Problem | Ensemble) -> Dynamics:
        n_states, n_actions = problem.n_states, problem.n_actions
        initial = problem.initial.reshape(-1, n_states).copy()
        n_draws, n_pairs = len(initial), n_states * n_actions
        if problem.is_sparse:
            triples = np.unique(_positions(problem.transition) % (n_pairs * n_states))
        else:
            triples = np.flatnonzero(problem.transition.reshape(n_draws, -1).max(axis=0))
        pair, next_state = np.divmod(triples, n_states)
        if not sp.issparse(problem.reward) and problem.reward.ndim == problem.initial.ndim + 1:
            reward, reward_column = problem.reward.reshape(n_draws, -1).copy(), pair
        else:
            reward, reward_column = _at(problem.reward, triples, n_draws), np.arange(len(pair))
        seen, paid = _views(problem, n_draws)
        return cls(
            problem,
            first_entry=np.searchsorted(pair, np.arange(n_pairs + 1)),
            pair=pair,
            next_state=next_state,
            chance=_at(problem.transition, triples, n_draws),
            reward=reward,
            reward_column=reward_column,
            view=np.arange(n_actions) % seen.shape[1],
            observation=seen,
            observation_reward=paid,
            initial=initial,
            expected_reward=problem.expected_reward.reshape(n_draws, -1),
            measures={
                name: measure.values.reshape(n_draws, -1) for name, measure in problem.measures.items()
            },
        )

    def seeing_states(self) -> Dynamics:
        """An MDP's dynamics as a controller meets them: each step's observation is the next state."""
        shape = (len(self), 1, self.problem.n_states)
        observation = np.broadcast_to(np.eye(shape[2]), (*shape, shape[2]))
        return replace(self, observation=observation, observation_reward=np.zeros(shape))

    def take(self, draws: Ints | slice) -> Dynamics:
        """Some of the draws."""
        return replace(
            self,
            **{name: getattr(self, name)[draws] for name in _PER_DRAW},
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
        return self.problem.observation is None

    def mean_by_pair(self, values: Floats) -> Floats:
        """`[draw, pair]`: the mean of `values[draw, entry]` over the next state."""
        means, used = np.zeros((len(values), len(self.first_entry) - 1)), np.diff(self.first_entry) > 0
        means[:, used] = np.add.reduceat(self.chance * values, self.first_entry[:-1][used], axis=1)
        return means

    def squared_reward(self) -> Floats:
        """`[draw, pair]`: the mean square of a step's reward, with what its observation pays."""
        paid = self.observation_reward
        if self.reward_column is self.pair and not paid.any():
            return self.reward**2
        reward = self.reward[:, self.reward_column]
        view = self.view[self.pair % self.problem.n_actions]
        mean, mean_square = (
            np.einsum("dato,dao->dat", self.observation, table)[:, view, self.next_state]
            for table in (paid, paid**2)
        )
        return self.mean_by_pair(reward * (reward + 2 * mean) + mean_square)


def _views(problem: Problem | Ensemble, n_draws: int) -> tuple[Floats, Floats]:
    """`observation` and `observation_reward`, with a draw axis."""
    if problem.observation is None:
        return np.ones((n_draws, 1, problem.n_states, 1)), np.zeros((n_draws, 1, 1))
    seen = problem.observation.reshape(n_draws, *problem.observation.shape[-3:])
    given = 0.0 if problem.observation_reward is None else problem.observation_reward
    paid = np.broadcast_to(given, seen[:, :, 0].shape)
    count = 1 if (paid == paid[:, :1]).all() and (seen == seen[:, :1]).all() else problem.n_actions
    return seen[:, :count].copy(), paid[:, :count].copy()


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
