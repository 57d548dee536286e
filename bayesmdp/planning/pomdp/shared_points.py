"""Lower bounds for many draws with three or more hidden states, where an affordable grid makes poor policies.

Every draw gets point-based value iteration at the same few beliefs: those typical of the plan for the mean.
"""

import math
from itertools import islice

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.parallel import in_threads
from bayesmdp.native.kernels import kernel
from bayesmdp.planning.pomdp.blocks import BlockTables
from bayesmdp.planning.pomdp.budget import Budget
from bayesmdp.policies.actor import Moment
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.policy import BeliefActor
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.k_means import cluster_means, k_means
from bayesmdp.scoring.trips import Trips

_TRIPS, _STEPS, _STRAYING = 100, 40, 0.05
_TIME_CONSTANTS = 10
# The points of a block fill whole vector registers.
_POINTS_STEP, _MOST_POINTS = 16, 128


class _Straying(BeliefActor):
    def act(self, now: Moment) -> Ints:
        at_random = (now.luck / _STRAYING * self.policy.model.n_actions).astype(int)
        return np.where(now.luck < _STRAYING, at_random, super().act(now))


def met_beliefs(policy: AlphaPolicy, seed: int) -> Floats:
    """`[n, s]`: the beliefs on some trips that now and then stray from the policy."""
    trips = Trips(policy, Dynamics.of(policy.model), np.zeros(_TRIPS, int), seed, policy.horizon)
    actor = trips.actor = _Straying(policy, trips.start)
    return np.vstack([actor.beliefs for _ in islice(trips, _STEPS)])


def lower_bounds(tables: BlockTables, beliefs: Floats, budget: Budget) -> Floats:
    """`[draw]`, from beliefs like those of `met_beliefs`. `budget` holds for each draw."""
    n_draws, _, n_observations, width, _ = tables.joint.shape
    steps = budget.horizon or math.ceil(_TIME_CONSTANTS * budget.reach)
    work_per_pair = width * steps * tables.move[1:].size * n_observations
    count = min(
        round(math.sqrt(max(budget.affordable, 0) / work_per_pair) / _POINTS_STEP) * _POINTS_STEP,
        _MOST_POINTS,
    )
    if not count:
        return np.full(n_draws, -np.inf)
    rng, real = np.random.default_rng(budget.seed), tables.member >= 0
    points = [
        _typical(beliefs[:, own] * mask, mask, count, rng)
        for own, mask in zip(tables.member, real, strict=True)
    ]
    # A plan with no end is followed by the worst that could happen.
    lower = np.zeros(n_draws) if budget.horizon else tables.reward.min(axis=(1, 2, 3)) * budget.reach
    fixed = tables, np.array(points), tuple(range(width)), steps, lower
    in_threads(lambda start, stop: _iterate(*fixed, start, stop), n_draws)
    return lower


def _typical(beliefs: Floats, real: Ints, count: int, rng: np.random.Generator) -> Floats:
    """`[s, point]`: the centres of the beliefs in a block, where a few random ones make up for a lack."""
    beliefs = np.vstack([beliefs[beliefs.any(axis=1)], rng.dirichlet(np.ones(len(real)), count) * real])
    centres = cluster_means(
        beliefs, k_means(beliefs, beliefs[rng.choice(len(beliefs), count, replace=False)], 5)
    )
    return np.vstack([centres, beliefs[-count:]])[:count].T.copy()


@kernel
def _iterate(
    tables: BlockTables,
    points: Floats,
    states: tuple[int, ...],
    steps: int,
    lower: Floats,
    start: int,
    stop: int,
) -> None:
    """Replace `lower[draw]`, a value for every state at the end, by that of `steps` more steps from the root."""
    width, (n_blocks, _, count), (n_moves, n_observations) = len(states), points.shape, tables.target.shape
    vectors, projected = np.empty((n_blocks, count, width)), np.empty((n_moves, n_observations, count, width))
    highest, total, best = np.empty(count), np.empty(count), np.empty(count)
    chosen = np.zeros((n_observations, count), np.uint64)
    for draw in range(start, stop):
        joint, reward = tables.joint[draw], tables.reward[draw]
        vectors.fill(lower[draw])
        for step in range(1, steps + 1):
            for move in range(0 if step == steps else reward.shape[1], n_moves):
                for seen in range(n_observations):
                    target = np.uint64(max(tables.target[move, seen], 1))
                    for vector in range(count):
                        for state in range(width):
                            value = 0.0
                            for after in range(width):
                                value += joint[move, seen, state, after] * vectors[target, vector, after]
                            projected[move, seen, vector, state] = tables.discount * value
            for block in range(0 if step == steps else 1, 1 if step == steps else n_blocks):
                best.fill(-np.inf)
                for action in range(reward.shape[1]):
                    taken = np.uint64(tables.move[block, action])
                    total.fill(0)
                    for seen in range(n_observations):
                        highest.fill(-np.inf)
                        for vector in range(count):
                            for point in range(count):
                                value = 0.0
                                for state in range(width):
                                    value += (
                                        points[block, state, point] * projected[taken, seen, vector, state]
                                    )
                                wins = value > highest[point]
                                chosen[seen, point] = np.uint64(vector) if wins else chosen[seen, point]
                                highest[point] = value if wins else highest[point]
                        for point in range(count):
                            total[point] += highest[point]
                    for point in range(count):
                        value = total[point]
                        for state in range(width):
                            value += points[block, state, point] * reward[block, action, state]
                        if value > best[point]:
                            best[point] = value
                            for state in range(width):
                                value = reward[block, action, state]
                                for seen in range(n_observations):
                                    value += projected[taken, seen, chosen[seen, point], state]
                                vectors[block, point, state] = value
        lower[draw] = vectors[0, 0, 0]
