"""Answers for tiny POMDPs by plain enumeration, and random problems with awkward structure."""

import numpy as np

import bayesmdp as bm

# SARSOP's seconds on one AMD EPYC core, and its bounds at the first belief.
SARSOP_RESULTS = {
    "1d": (0, 1.26034, 1.26133),
    "4x3.95": (0.5, 1.88987, 1.89078),
    "cheese.95": (0, 3.48551, 3.48624),
    "shuttle.95": (0, 32.8890, 32.8897),
    "loadunload": (0, 4.56267, 4.56331),
    "heavenhell": (2.4, 8.64099, 8.64188),
    "network": (10, 293.185, 293.741),
    "Hallway": (10, 0.97093, 1.21948),
    "Hallway2": (10, 0.28372, 0.92579),
    "TagAvoid": (10, -6.32769, -1.37885),
    "cit": (11, 0.75268, 0.83995),
    "rock_sample_5_4.v2": (11, 32.3889, 38.3731),
    "lake": (20, 4.30569, 4.31235),
}


def successors(pomdp, belief, action):
    """`[o, s']`: the joint chance of each observation and next state."""
    moves = pomdp.sparse_transition.toarray().reshape(pomdp.n_states, pomdp.n_actions, -1)
    return pomdp.observation[action].T * (belief @ moves[:, action])


def optimum(pomdp, horizon, belief=None):
    """The best return, from the whole tree of actions and observations."""
    moves = pomdp.sparse_transition.toarray().reshape(pomdp.n_states, pomdp.n_actions, -1)
    joint = np.einsum("sat,ato->saot", moves, pomdp.observation)

    def best(masses, steps):
        q = masses @ pomdp.expected_reward
        if steps > 1:
            q = q + pomdp.discount * best(np.tensordot(masses, joint, 1), steps - 1).sum(axis=-1)
        return q.max(axis=-1)

    return float(best(pomdp.initial if belief is None else belief, horizon))


def graph_return(pomdp, controller, horizon=None):
    """What a controller earns, as a Markov chain over nodes and states."""
    n_nodes, n_states = len(controller.action), pomdp.n_states
    moves = pomdp.sparse_transition.toarray().reshape(n_states, pomdp.n_actions, -1)
    joint = np.einsum("sat,ato->aost", moves, pomdp.observation)[controller.action]
    reward, values = pomdp.expected_reward.T[controller.action], np.zeros((n_nodes, n_states))
    for _ in range(horizon or int(30 / (1 - pomdp.discount))):
        values = reward + pomdp.discount * np.einsum("nost,not->ns", joint, values[controller.successor])
    return float(values[controller.start] @ pomdp.initial)


def belief_return(pomdp, policy, horizon, mass=None):
    """What acting on the belief earns."""
    mass = pomdp.initial if mass is None else mass
    if not horizon or not mass.any():
        return 0.0
    action = policy.action(mass / mass.sum(), horizon)
    later = sum(belief_return(pomdp, policy, horizon - 1, after) for after in successors(pomdp, mass, action))
    return mass @ pomdp.expected_reward[:, action] + pomdp.discount * later


def awkward_pomdp(seed, discount):
    """Up to 5 states, 3 actions and 3 observations, with many zeros and ties, at any scale of reward."""
    rng = np.random.default_rng(seed)
    states, actions, observations = rng.integers(1, [6, 4, 4]).tolist()

    def chances(*shape):
        table = rng.random(shape) ** 3
        table *= (rng.random(shape) < rng.choice([0.3, 0.7, 1])) | (
            table == table.max(axis=-1, keepdims=True)
        )
        return table / table.sum(axis=-1, keepdims=True)

    reward = rng.normal(rng.choice([-3, 0, 3]), 1, (states, actions)).round(rng.choice([0, 3]))
    transition, observation = chances(states, actions, states), chances(actions, states, observations)
    return bm.POMDP(
        transition, observation, reward * rng.choice([0, 0.01, 1, 1, 1, 100]), discount, chances(states)
    )


def three_site_lake(p_stay=0.9, p_high=0.6, p_low=0.1, discount=1.0):
    school = np.full((3, 3), (1 - p_stay) / 2) + np.eye(3) * (3 * p_stay - 1) / 2
    transition = np.einsum("ab,st->sabt", np.eye(3), school).reshape(3, 3, 9)
    bite = np.where(np.eye(3), p_high, p_low).ravel()
    return bm.POMDP(
        np.tile(transition, (3, 1, 1)),
        np.tile(np.column_stack([1 - bite, bite]), (3, 1, 1)),
        -0.1 * (1 - np.eye(3)).repeat(3, axis=0),
        discount,
        [1 / 3] * 3 + [0] * 6,
        observation_reward=[[0, 1]] * 3,
    )
