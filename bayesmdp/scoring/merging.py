"""A policy on beliefs becomes a controller, with a node for each small cell of the beliefs that it can reach."""

import numpy as np

from bayesmdp.core.arrays import Ints
from bayesmdp.policies.beliefs import BeliefUpdater, first_beliefs
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.fingerprints import fingerprints
from bayesmdp.policies.policy import BeliefPolicy

# Smaller probabilities share a cell. The beliefs themselves are never floored.
_LEAST_RESOLVED = 1e-15


def merged_controller(
    policy: BeliefPolicy, horizon: int | None, cell: float, most_nodes: int, *, states_seen: bool = False
) -> Controller | None:
    """The controller that takes beliefs for the same when they choose alike and share a cell.

    Cells are `cell` wide in each log-probability, the scale on which Bayes' rule moves beliefs. The first belief
    to enter a cell stands for it. The result is None if it needs over `most_nodes` nodes.
    """
    update, n_observations = BeliefUpdater(policy.model), policy.model.n_observations
    beliefs = first_beliefs(policy.model, 1, np.arange(n_observations) if states_seen else None)
    nodes: dict[int, int] = {}
    actions: list[Ints] = []
    targets: list[Ints] = []
    while True:
        step, known = len(actions), len(nodes)
        chosen = policy.choose_at(beliefs, step, horizon)
        cells = np.rint(np.log(np.maximum(beliefs, _LEAST_RESOLVED)) / cell).astype(int)
        keys = fingerprints(np.column_stack([cells, chosen, np.full(len(chosen), step * policy.timed)]))
        targets.append(np.array([nodes.setdefault(key, len(nodes)) for key in keys.tolist()]))
        found, first = np.unique(targets[-1], return_index=True)
        fresh = first[found >= known]
        actions.append(chosen[fresh])
        if len(nodes) > most_nodes:
            return None
        if not len(fresh) or step + 1 == horizon:
            break
        beliefs = update.branches(beliefs[fresh], chosen[fresh], step)
    # Nodes that are first met in the last step are never left.
    targets.append(np.arange(known, len(nodes)).repeat(n_observations))
    successor = np.concatenate(targets[1:]).reshape(-1, n_observations)
    return Controller.entered_at(targets[0], np.concatenate(actions), successor, horizon, states_seen)
