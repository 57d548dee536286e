"""Larger lakes and ensembles of them, built apart from the package's own families."""

import numpy as np
from scipy import stats

import bayesmdp as bm
from tests.examples import lake


def measured(problem):
    """A two-site lake with the measures "fish" and "moves"."""
    moves = np.array([[0, 1], [0, 1], [1, 0], [1, 0]])
    fish = np.einsum("sat,at->sa", problem.transition, problem.observation[:, :, 1])
    settings = {"observation_reward": problem.observation_reward, "known": problem.known}
    settings["measures"] = {"fish": bm.Measure(fish), "moves": bm.Measure(moves)}
    tables = problem.transition, problem.observation, problem.reward
    return bm.POMDP(*tables, problem.discount, problem.initial, **settings)


def lake_draws(count, casts=100, seed=0, **settings):
    """Draws around the default lake, about as sure as `casts` casts would make each parameter."""
    rng = np.random.default_rng(seed)
    middle = {"p_stay": 0.96, "p_high": 0.3, "p_low": 0.1}
    parameters = {name: rng.beta(casts * p, casts * (1 - p), count) for name, p in middle.items()}
    problems = [measured(lake(*values, **settings)) for values in zip(*parameters.values(), strict=True)]
    return bm.Ensemble(problems, parameters=parameters)


def counting_lake(sites=4, p_stay=0.9, high=2.0, low=0.7, switch_cost=0.5, most=9):
    """Poisson catches, with `most` standing for that many or more."""
    school = np.where(np.eye(sites), p_stay, (1 - p_stay) / (sites - 1))
    transition = np.einsum("o,ab,st->osabt", np.ones(sites), np.eye(sites), school).reshape(
        sites**2, sites, -1
    )
    rates = np.where(np.eye(sites), high, low).reshape(-1, 1)
    seen = np.hstack([stats.poisson.pmf(np.arange(most), rates), stats.poisson.sf(most - 1, rates)])
    moves = 1 - np.eye(sites).repeat(sites, axis=0)
    return bm.POMDP(
        transition,
        [seen] * sites,
        -switch_cost * moves,
        initial=(np.arange(sites**2) < sites) / sites,
        observation_reward=[np.arange(most + 1)] * sites,
        known=np.arange(sites**2) // sites,
        measures={"moves": bm.Measure(moves)},
    )
