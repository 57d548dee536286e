"""Problems with published answers, written out plainly and apart from the package's own builders."""

import numpy as np

import bayesmdp as bm


def lake(p_stay=0.96, p_high=0.3, p_low=0.1, switch_cost=0.25, discount=1.0):
    """State 2 * own site + school's site; action i fishes site i; observation 1 is a catch."""
    transition, observation, reward = np.zeros((4, 2, 4)), np.zeros((2, 4, 2)), np.zeros((4, 2))
    for own, school, action, next_school in np.ndindex(2, 2, 2, 2):
        chance = p_stay if next_school == school else 1 - p_stay
        transition[2 * own + school, action, 2 * action + next_school] = chance
        bite = p_high if school == own else p_low
        observation[action, 2 * own + school] = 1 - bite, bite
        reward[2 * own + school, action] = -switch_cost * (action != own)
    return bm.POMDP(
        transition,
        observation,
        reward,
        discount,
        [0.5, 0.5, 0, 0],
        observation_reward=[[0, 1], [0, 1]],
        known=[0, 0, 1, 1],
        observations=["miss", "catch"],
    )


def tiger(discount=0.95):
    transition = np.stack([np.eye(2), np.full((2, 2), 0.5), np.full((2, 2), 0.5)], axis=1)
    observation = [[[0.85, 0.15], [0.15, 0.85]], np.full((2, 2), 0.5), np.full((2, 2), 0.5)]
    return bm.POMDP(transition, observation, [[-1, -100, 10], [-1, 10, -100]], discount)


def random_pomdp(seed, states=3, actions=2, observations=2, discount=0.9):
    rng = np.random.default_rng(seed)
    return bm.POMDP(
        rng.dirichlet(np.full(states, 0.6), (states, actions)),
        rng.dirichlet(np.full(observations, 0.6), (actions, states)),
        rng.normal(size=(states, actions)),
        discount,
        rng.dirichlet(np.ones(states)),
    )
