"""Small dense tables from block to block, for every draw of an ensemble."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.planning.pomdp.model import Model, first_moves
from bayesmdp.problems import POMDP, Ensemble


class BlockTables(NamedTuple):
    """A block that is narrower than the widest is padded with copies of its first state, which nothing enters.

    Blocks and actions with the same consequences share a move, so a known part of the state that only
    changes the reward costs almost nothing. The root's actions are the first moves.

    Attributes:
        joint: `[draw, g, o, s, s']`, the chance of the observation and the next state.
        reward: `[draw, k, a, s]`.
        move: `[k, a]`.
        target: `[g, o]`, the next block, or -1 where the observation is impossible.
        member: `[k, s]`, the problem's own number for each state, or -1 for padding.
    """

    joint: Floats
    reward: Floats
    move: Ints
    target: Ints
    member: Ints
    discount: float


def block_tables(problem: POMDP | Ensemble, model: Model, states: Ints) -> BlockTables:
    """`model` and `states` come from `search_model`, for the problem or for the ensemble's mean."""
    n_states, n_actions = problem.n_states, problem.n_actions
    n_blocks, _, n_observations = model.next_block.shape
    initial = problem.initial.reshape(-1, n_states)
    n_draws, place = len(initial), np.arange(max(model.widest, 2))
    real = place < np.diff(model.block_start)[:, None]
    member = np.append(0, states)[model.block_start[:-1, None] + place * real]

    # Axes: draw, block, action, observation, state, next state.
    draw, _, action, seen, _, _ = np.ix_(
        range(n_draws), [0], range(n_actions), range(n_observations), [0], [0]
    )
    row = (draw * n_states + member[:, None, None, :, None]) * n_actions + action
    row[:, :1] = (n_draws * n_states + draw) * n_actions + action
    after = member[model.next_block][..., None, :]
    possible = (real[model.next_block] & (model.next_block >= 0)[..., None])[..., None, :]
    moves = sp.vstack([problem.sparse_transition, first_moves(problem)], format="csr")
    row, column = np.broadcast_arrays(row, after)
    sights = np.asarray(problem.observation).reshape(n_draws, n_actions, n_states, -1)[
        draw, action, after, seen
    ]
    joint = moves[row.ravel(), column.ravel()].reshape(row.shape) * (sights * possible)

    paid = problem.expected_reward.reshape(n_draws, n_states, n_actions)
    reward = paid[:, member].transpose(0, 1, 3, 2).copy()
    reward[:, 0] = np.einsum("ds,dsa->da", initial, paid)[..., None]

    joint = joint.reshape(n_draws, n_blocks * n_actions, *joint.shape[3:])
    target = model.next_block.reshape(-1, n_observations)
    first_alike: dict[bytes, int] = {}
    alike = list(range(n_actions)) + [
        first_alike.setdefault(joint[:, pair].tobytes() + target[pair].tobytes(), pair)
        for pair in range(n_actions, len(target))
    ]
    kept, move = np.unique(alike, return_inverse=True)
    return BlockTables(
        joint.take(kept, axis=1),
        reward,
        move.reshape(-1, n_actions),
        target[kept],
        np.where(real, member, -1),
        model.discount,
    )
