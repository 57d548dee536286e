"""MDPs for the tests and the benchmark, and plain solvers to check against."""

import numpy as np
import scipy.sparse as sp

import bayesmdp as bm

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
