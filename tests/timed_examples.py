"""Small random problems with stages and durations, and their values by plain recursion."""

from functools import cache

import numpy as np

import bayesmdp as bm


def random_problem(rng, hidden, discount=0.9, longest=1, restricted=False, states=3, actions=2, **settings):
    """What is available, and how long it takes, depends on the state only where that is seen."""
    shape = actions if hidden else (states, actions)
    available = rng.random(shape) < (0.6 if restricted else 1)
    available[..., rng.integers(actions)] = True
    settings |= {"duration": rng.integers(1, longest + 1, shape), "available": available}
    transition, reward = rng.dirichlet(np.ones(states), (states, actions)), rng.normal(size=(states, actions))
    if not hidden:
        return bm.MDP(transition, reward, discount, **settings)
    return bm.POMDP(
        transition, rng.dirichlet(np.ones(2) / 2, (actions, states)), reward, discount, **settings
    )


def duration_of(stage):
    return np.ones(stage.available.shape, int) if stage.duration is None else stage.duration.astype(int)


def best_by_state(problem, horizon, final=None):
    """`[s]`, by backward induction."""

    @cache
    def value(time):
        if time >= horizon:
            return np.zeros(problem.n_states) if final is None else final
        stage, q = problem.at(time), np.full((problem.n_states, problem.n_actions), -np.inf)
        for s, a in np.argwhere(stage.available):
            d = duration_of(stage)[s, a]
            q[s, a] = stage.expected_reward[s, a] + stage.discount**d * stage.transition[s, a] @ value(
                time + d
            )
        return q.max(axis=1)

    return value(0)


def best_by_search(problem, horizon, final=None, choose=None):
    """A POMDP's value over every history, or that of `choose(belief, time)`."""

    def value(mass, time):
        if time >= horizon:
            return 0.0 if final is None else mass @ final
        stage = problem.at(time)

        def worth(a):
            d, moved = duration_of(stage)[0, a], mass @ stage.transition[:, a]
            later = sum(value(moved * seen, time + d) for seen in stage.observation[a].T)
            return mass @ stage.expected_reward[:, a] + stage.discount**d * later

        return max(
            map(worth, [choose(mass / mass.sum(), time)] if choose else np.flatnonzero(stage.available[0]))
        )

    return value(problem.initial, 0)
