"""Where beliefs have too many dimensions for cells, a controller's nodes are clusters of those met on trips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.policies.beliefs import BeliefUpdater, first_beliefs
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.policies.policy import BeliefPolicy
from bayesmdp.scoring.k_means import cluster_means, k_means, nearest

_ROUNDS = 2


class Chosen(NamedTuple):
    """Beliefs `[n, s]`, each with the action that the policy takes there."""

    beliefs: Floats
    actions: Ints


def clustered_controller(
    policy: BeliefPolicy, horizon: int | None, met: Sequence[Chosen], size: int, *, states_seen: bool
) -> Controller:
    """A controller with about `size` nodes in a step, from the beliefs `met` in each step of some trips.

    A node is the mean of its cluster, so that the merging errors of its members cancel to first order.
    """

    def chosen(beliefs: Floats, step: int) -> Chosen:
        return Chosen(beliefs, policy.choose_at(beliefs, min(step, (horizon or step + 1) - 1), horizon))

    update, n_observations = BeliefUpdater(policy.model), policy.model.n_observations
    roots = chosen(first_beliefs(policy.model, 1, np.arange(n_observations) if states_seen else None), 0)
    later = met[1:] if policy.timed else [Chosen(*map(np.concatenate, zip(*met, strict=True)))]
    layers = [roots, *(_clusters(sample, size) for sample in later)]
    starts = np.cumsum([0, *(len(layer.actions) for layer in layers)])
    successors = []
    for step, layer in enumerate(layers):
        following = min(step + 1, len(layers) - 1)
        successors.append(
            starts[following] + _nearest(chosen(update.branches(*layer, step), following), layers[following])
        )
    action = np.concatenate([layer.actions for layer in layers])
    successor = np.concatenate(successors).reshape(-1, n_observations)
    return Controller.entered_at(np.arange(starts[1]), action, successor, horizon, states_seen)


def _clusters(sample: Chosen, size: int) -> Chosen:
    """A few rounds of k-means within each action, started from evenly spaced members."""
    distinct = np.unique(fingerprints(np.rint(np.sqrt(sample.beliefs) * 1e3).astype(int)), return_index=True)[
        1
    ]
    seeds = np.union1d(
        distinct[:: -(-len(distinct) // size)], np.unique(sample.actions, return_index=True)[1]
    )
    parts = []
    for action in np.unique(sample.actions):
        own, first = (
            sample.beliefs[sample.actions == action],
            sample.beliefs[seeds[sample.actions[seeds] == action]],
        )
        means = cluster_means(own, k_means(np.sqrt(own), np.sqrt(first), _ROUNDS))
        parts.append((means, np.full(len(means), action)))
    return Chosen(*map(np.concatenate, zip(*parts, strict=True)))


def _nearest(points: Chosen, centres: Chosen) -> Ints:
    """For each point, the closest centre in Hellinger distance, among those with its action if there are any."""
    found = np.zeros(len(points.actions), int)
    for action in np.unique(points.actions):
        rows, alike = points.actions == action, centres.actions == action
        columns = np.flatnonzero(alike | ~alike.any())
        found[rows] = columns[nearest(np.sqrt(points.beliefs[rows]), np.sqrt(centres.beliefs[columns]))]
    return found
