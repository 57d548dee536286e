"""Lloyd's k-means."""

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints

_MOST_DISTANCES_AT_ONCE = 2**17


def k_means(points: Floats, centres: Floats, rounds: int) -> Ints:
    """`[point]`: its cluster after some `rounds` from these `centres`. Clusters that fall empty are not counted."""
    for _ in range(rounds):
        cluster = np.unique(nearest(points, centres), return_inverse=True)[1]
        centres = cluster_means(points, cluster)
    return cluster


def nearest(points: Floats, centres: Floats) -> Ints:
    """`[point]`: the closest of `centres`."""
    parts = np.array_split(points, 1 + len(points) * len(centres) // _MOST_DISTANCES_AT_ONCE)
    halves = (centres**2).sum(axis=1) / 2
    return np.concatenate([(part @ centres.T - halves).argmax(axis=1) for part in parts])


def cluster_means(points: Floats, cluster: Ints) -> Floats:
    return sp.coo_array((1 / np.bincount(cluster)[cluster], (cluster, np.arange(len(cluster))))) @ points
