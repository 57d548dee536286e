"""MDPs for the tests and the benchmark, and plain solvers to check against."""

from itertools import product

import numpy as np
import scipy.sparse as sp

import bayesmdp as bm

METHODS = ["auto", "value_iteration", "q_value_iteration", "policy_iteration", "modified_policy_iteration"]
THREE_STATE = (
    [[[0.7, 0.3, 0], [1, 0, 0], [0.8, 0.2, 0]], [[0, 1, 0], None, [0, 0, 1]], [None, [0.8, 0.1, 0.1], None]],
    [
        [[10, 0, 0], [0, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 0, -50]],
        [[0, 0, 0], [40, 0, 0], [0, 0, 0]],
    ],
)


def three_state(discount=0.95, **settings):
    return bm.MDP(*THREE_STATE, discount, **settings)


def from_successors(successors, chances):
    """A sparse transition from `successors[s, a, k]`, where repeats add up."""
    n_states, n_actions, count = successors.shape
    starts = np.arange(0, successors.size + 1, count, dtype=np.int32)
    data = np.broadcast_to(chances, successors.shape).astype(float).ravel()
    matrix = sp.csr_array(
        (data, successors.astype(np.int32).ravel(), starts), (n_states * n_actions, n_states)
    )
    matrix.sum_duplicates()
    return matrix


def dense_random(n_states, n_actions, seed=0, draws=()):
    rng = np.random.default_rng(seed)
    transition = rng.random((*draws, n_states, n_actions, n_states))
    transition /= transition.sum(axis=-1, keepdims=True)
    return transition, rng.random((*draws, n_states, n_actions))


def sparse_random(n_states, n_actions, successors, seed=0):
    rng = np.random.default_rng(seed)
    targets = rng.integers(n_states, size=(n_states, n_actions, successors))
    chances = rng.dirichlet(np.ones(successors), (n_states, n_actions))
    return from_successors(targets, chances), rng.random((n_states, n_actions))


def slippery_grid(side, goal=-1, slip=0.2):
    """Each step costs 1 until the goal. A move slips to either side with chance `slip / 2`."""
    row, column = np.divmod(np.arange(side * side), side)
    steps = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    ahead = np.stack(
        [np.clip(row + i, 0, side - 1) * side + np.clip(column + j, 0, side - 1) for i, j in steps], 1
    )
    targets = np.stack([ahead, np.roll(ahead, 1, axis=1), np.roll(ahead, -1, axis=1)], axis=2)
    reward = np.full(ahead.shape, -1.0)
    if goal is not None:
        targets[goal], reward[goal] = goal % side**2, 0
    return from_successors(targets, [1 - slip, slip / 2, slip / 2]), reward


def river(n_states, upstream=(0.05, 0.35, 0.6)):
    """Drift down to a small reward, or swim up to a large one."""
    states = np.arange(n_states)
    targets = np.clip(states[:, None, None] + np.array([[-1, -1, -1], [-1, 0, 1]]), 0, n_states - 1)
    reward = np.zeros((n_states, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1
    return from_successors(targets, [[1, 0, 0], upstream]), reward


def awkward_mdp(seed, discount, most_states=7):
    """Few successors, missing actions and whole-number rewards, so that ties, traps and cycles are common."""
    rng = np.random.default_rng(seed)
    n_states, n_actions = rng.integers(1, most_states + 1), rng.integers(1, 4)
    targets = rng.integers(n_states, size=(n_states, n_actions, 2))
    split = rng.choice([1, 0.5, 0.25], (n_states, n_actions, 1))
    transition = from_successors(targets, np.concatenate([split, 1 - split], axis=2))
    available = rng.random((n_states, n_actions)) < 0.8
    available[np.arange(n_states), rng.integers(n_actions, size=n_states)] = True
    reward = rng.choice([-2, -1, -1, 0, 0, 0, 1], (n_states, n_actions))
    if seed % 2:
        transition = transition.toarray().reshape(n_states, n_actions, n_states)
    return bm.MDP(transition, reward, discount, available=available, terminal=[0] * (seed % 3 > 0))


def size_in_bytes(transition, reward):
    return sum(part.nbytes for part in (transition.data, transition.indices, transition.indptr, reward))


def dense(mdp):
    return mdp.sparse_transition.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def chain_of(mdp, actions):
    states = np.arange(mdp.n_states)
    return dense(mdp)[states, actions], mdp.expected_reward[states, actions]


def linear_program(mdp):
    """The least `v` with `v >= r + discount * P v`."""
    from scipy.optimize import linprog

    own = sp.kron(sp.eye_array(mdp.n_states), np.ones((mdp.n_actions, 1)), format="csr")
    used = mdp.available.ravel()
    constraints = (mdp.discount * mdp.sparse_transition - own)[used]
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return linprog(
        np.ones(mdp.n_states),
        constraints,
        -mdp.expected_reward.ravel()[used],
        bounds=(None, None),
        options=tight,
    ).x


def forest(discount, n_states=3, fire=0.1):
    """MDPtoolbox's example: wait (0) or cut (1)."""
    states = np.arange(n_states)
    transition = np.zeros((n_states, 2, n_states))
    transition[:, :, 0] = fire, 1
    transition[states, 0, np.minimum(states + 1, n_states - 1)] = 1 - fire
    reward = np.zeros((n_states, 2))
    reward[1:, 1], reward[-1] = 1, (4, 2)
    return bm.MDP(transition, reward, discount)


def jumping_grid(discount=0.9):
    """Sutton and Barto's 5x5 gridworld."""
    transition = slippery_grid(5, goal=None, slip=0)[0].toarray().reshape(25, 4, 25)
    reward = -np.einsum("sas->sa", transition)
    for start, end, prize in [(1, 21, 10), (3, 13, 5)]:
        transition[start], reward[start] = np.arange(25) == end, prize
    return bm.MDP(transition, reward, discount)


def all_tables(mdp):
    return map(np.array, product(*map(np.flatnonzero, mdp.available)))


def limiting(moves):
    """The Cesaro limit of a chain, by squaring its lazy form."""
    limit = (moves + np.eye(len(moves))) / 2
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit


def gain_and_bias(moves, reward):
    limit = limiting(moves)
    return limit @ reward, np.linalg.solve(np.eye(len(moves)) - moves + limit, reward - limit @ reward)


def inventory(capacity, orders, demand=(0.1, 0.2, 0.3, 0.2, 0.1, 0.1)):
    """Order up to `orders - 1` units for a fixed fee, then sell from 0 to 25 of the stock."""
    stock = np.minimum(np.add.outer(np.arange(capacity), np.arange(orders)), capacity - 1)
    sold = np.minimum(stock[..., None], 5 * np.arange(len(demand)))
    reward = 3 * sold @ demand - 0.05 * stock - np.arange(orders) - 20 * (np.arange(orders) > 0)
    return from_successors(stock[..., None] - sold, demand), reward


def scattered_grid(side, seed=0):
    """A slippery grid with no goal: each cell costs up to 0.1, and five cells pay 1."""
    rng = np.random.default_rng(seed)
    reward = -0.1 * rng.random(side * side)
    reward[rng.choice(side * side, 5, replace=False)] = 1
    return slippery_grid(side, goal=None)[0], reward[:, None].repeat(4, axis=1)


def two_queues(length, seed=0):
    """One server picks a queue in each step, and every waiting customer costs something."""
    rng = np.random.default_rng(seed)
    arrival, service, cost = rng.uniform(0.08, 0.2, 2), rng.uniform(0.3, 0.6, 2), rng.uniform(0.005, 0.02, 2)
    waiting = np.indices((length, length)).reshape(2, -1).T
    # For each action: an arrival at either queue, a departure, or nothing.
    events = np.array([[[1, 0], [0, 1], -served, [0, 0]] for served in np.eye(2, dtype=int)])
    targets = np.clip(waiting[:, None, None] + events, 0, length - 1) @ [length, 1]
    chances = [[*arrival, rate, 1 - arrival.sum() - rate] for rate in service]
    return from_successors(targets, chances), -(waiting @ cost)[:, None].repeat(2, axis=1)


def growth(n_capital, n_shocks, seed=0):
    """Choose next year's capital and consume the rest of the output, under a shock that persists."""
    rng = np.random.default_rng(seed)
    share, persistence = rng.uniform(0.3, 0.6), rng.uniform(0.6, 0.95)
    capital, shock = np.linspace(0.01, 0.8, n_capital), np.linspace(-0.2, 0.2, n_shocks)
    drift = np.exp(-(((shock - persistence * shock[:, None]) / 0.1) ** 2))
    drift /= drift.sum(axis=1, keepdims=True)
    output = np.outer(capital**share, np.exp(shock)).ravel()
    targets = np.tile(np.arange(len(output)).reshape(n_capital, n_shocks), (len(output), 1, 1))
    reward = np.log(np.maximum(output[:, None] - capital, 1e-9))
    return from_successors(targets, np.tile(drift, (n_capital, 1))[:, None]), reward


def random_inventory(capacity, orders, seed=0):
    return inventory(capacity, orders, np.random.default_rng(seed).dirichlet(np.full(6, 2.0)))
