"""Groups of similar draws, whose means represent an ensemble."""

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.problems import Ensemble
from bayesmdp.scoring.k_means import cluster_means, k_means

_MOST_FEATURES = 64
_MOST_PAIRS = 64
_PASSES = 10
_MOST_STAGES = 4


def similar_groups(ensemble: Ensemble, most: int, seed: int) -> Ints:
    """`[draw]`: a number for each of at `most` groups of similar draws. Equal draws share a group."""
    rng, stages = np.random.default_rng(seed), ensemble.stages
    features = np.hstack([_features(stage, rng) for stage in stages[:: -(-len(stages) // _MOST_STAGES)]])
    group: Ints = np.zeros(len(features), np.int64)
    for new in range(1, most):
        offsets = features - cluster_means(features, group)[group]
        spread = np.bincount(group, (offsets**2).sum(axis=1))
        if spread.max() < 1e-20:
            break
        members = np.flatnonzero(group == spread.argmax())
        own = offsets[members]
        group[members[own @ np.linalg.eigh(own.T @ own)[1][:, -1] > 0]] = new
    group = k_means(features, cluster_means(features, group), _PASSES)
    first_member = np.unique(group, return_index=True)[1]
    return np.argsort(np.argsort(first_member))[group]


def _features(ensemble: Ensemble, rng: np.random.Generator) -> Floats:
    """`[draw, feature]`, whose distances are about those between a typical step's outcomes and rewards.

    Square roots of probabilities give Hellinger's distance, which says how quickly draws can be told apart.
    """
    count, n_pairs = len(ensemble), ensemble.n_states * ensemble.n_actions
    pairs, reward = rng.permutation(n_pairs)[:_MOST_PAIRS], ensemble.expected_reward.reshape(count, -1)
    moves = ensemble.sparse_transition[(n_pairs * np.arange(count)[:, None] + pairs).ravel()]
    sights = (
        np.asarray(ensemble.observation).reshape(count, n_pairs, -1)[:, pairs].reshape(moves.shape[0], -1)
    )
    parts = [
        _projected(table, 8, rng) for table in (moves.sqrt(), np.sqrt(sights), np.sqrt(ensemble.initial))
    ]
    parts.append((reward[:, pairs] - reward[0, pairs]) / (2 * np.ptp(reward) or 1))
    features = np.hstack([part.reshape(count, -1) for part in parts])
    return _projected(features - features[0], _MOST_FEATURES, rng)


def _projected(rows: Floats | sp.csr_array, most: int, rng: np.random.Generator) -> Floats:
    """At `most` columns. A random projection keeps distances on average."""
    width = rows.shape[1]
    return rows @ (np.eye(width) if width <= most else rng.normal(0, most**-0.5, (width, most)))
