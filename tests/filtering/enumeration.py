"""Hidden Markov answers by listing every path, and seeded models to ask them of."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN, order_and_gaps


def random_model(seed, states=3, steps=6, rows=3):
    """`initial, transition, log_emission, index, gap`, with zeros, blanks, shared steps, gaps and trips."""
    rng = np.random.default_rng(seed)
    transition = rng.dirichlet(np.ones(states), states) * (rng.random((states, states)) < 0.8) + np.eye(
        states
    )
    transition /= transition.sum(axis=1, keepdims=True)
    gap = rng.choice([NEW_TRIP, 0, 1, 1, 1, 2, 7], steps)
    gap[0] = NEW_TRIP
    log_emission = rng.normal(size=(rows, states)) * rng.choice([1, 500])
    return rng.dirichlet(np.ones(states)), transition, log_emission, rng.integers(UNSEEN, rows, steps), gap


def varying_model(seed, states, steps):
    """As `random_model`, with three transitions and two starts, and the indices that choose among them."""
    models = [random_model(seed + 100 * at, states, steps) for at in range(3)]
    rng = np.random.default_rng(seed)
    choices = {"transition_index": rng.integers(3, size=steps), "initial_index": rng.integers(2, size=steps)}
    initial, transition = (np.array([model[at] for model in models]) for at in range(2))
    return (initial[:2], transition, *models[0][2:]), choices


def all_paths(initial, transition, log_emission, index, gap, transition_index=None, initial_index=None):
    """Every path `[path, t]`, and its log-probability together with the observations."""
    paths = np.array(list(product(range(np.shape(initial)[-1]), repeat=len(index))))
    weights = np.zeros(len(paths))
    with np.errstate(divide="ignore"):
        for t, states in enumerate(paths.T):
            if gap[t] == NEW_TRIP:
                weights += np.log((initial if initial_index is None else initial[initial_index[t]])[states])
            else:
                move = transition if transition_index is None else transition[transition_index[t]]
                weights += np.log(np.linalg.matrix_power(move, gap[t])[paths[:, t - 1], states])
            if index[t] != UNSEEN:
                weights += log_emission[index[t], states]
    return paths, weights


def marginals(paths, weights, states):
    """`[t, s]`."""
    return np.einsum("p,pts->ts", np.exp(weights - logsumexp(weights)), np.eye(states)[paths])


def lake_model(file, p_stay, p_high, p_low):
    """The lake for a file of casts, as plain arrays. State 0 is the site of the first row."""
    table = pd.read_csv(file)
    order, gap = order_and_gaps(len(table), table["trip"], table.get("step"))
    index = (2 * pd.factorize(table["site"])[0] + table["catch"]).fillna(UNSEEN).to_numpy(int)[order]
    emission = [[1 - p_high, 1 - p_low], [p_high, p_low], [1 - p_low, 1 - p_high], [p_low, p_high]]
    transition = np.array([[p_stay, 1 - p_stay], [1 - p_stay, p_stay]])
    return np.full(2, 0.5), transition, np.log(emission), index, gap
