"""One step of many beliefs at once, as a policy keeps them while it acts."""

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.problems import POMDP, Problem
from bayesmdp.problems.tables import once_each


def first_beliefs(model: POMDP, trips: int, first_states: Ints | None) -> Floats:
    """`[trip, s]`. In an MDP, the first state is seen as if the first action had led to it."""
    if first_states is None:
        return np.tile(model.initial, (trips, 1))
    likelihood = model.at(0).observation[0].T[first_states]
    beliefs = likelihood * model.initial
    beliefs += likelihood * ~beliefs.any(axis=1, keepdims=True)
    beliefs += model.initial * ~beliefs.any(axis=1, keepdims=True)
    return beliefs / beliefs.sum(axis=1, keepdims=True)


class BeliefUpdater:
    """Bayes' rule under a policy's own model. Observation -1 is a step that passed unseen.

    A policy must go on acting when the world shows what its model rules out. It then forgets its belief and
    starts again from that observation. If no state at all could have shown it, the observation is ignored.
    """

    def __init__(self, model: Problem) -> None:
        self._model, self._tables = model, once_each(_tables)

    def __call__(self, beliefs: Floats, actions: Ints, observations: Ints, step: int = 0) -> Floats:
        """`[n, s]`: each of `beliefs[n, s]` after its action and observation in `step`."""
        updated, tables = np.zeros(beliefs.shape), self._tables(self._model.at(step))
        # Arrays of one type and layout share one compiled kernel.
        actions, observations = (
            np.require(supplied, int, ["C", "W"]) for supplied in (actions, observations)
        )
        _update(np.require(beliefs, float, ["C", "W"]), actions, observations, *tables, updated)
        return updated

    def branches(self, beliefs: Floats, actions: Ints, step: int = 0) -> Floats:
        """Row `n * O + o`: each belief after its action and each observation."""
        count = self._model.n_observations
        seen = np.arange(len(actions) * count) % count
        return self(beliefs.repeat(count, axis=0), actions.repeat(count), seen, step)


def _tables(stage: POMDP) -> tuple[Ints, Ints, Floats, Floats]:
    moves, seen = stage.sparse_transition, stage.observation.transpose(0, 2, 1)
    likelihood = np.ascontiguousarray(np.concatenate([seen, np.ones_like(seen[:, :1])], axis=1))
    return moves.indptr.astype(np.uint64), moves.indices.astype(np.uint64), moves.data.copy(), likelihood


@bare_kernel
def _update(
    beliefs: Floats,
    actions: Ints,
    observations: Ints,
    first_entry: Ints,
    next_state: Ints,
    chance: Floats,
    likelihood: Floats,
    updated: Floats,
) -> None:
    n_actions, _, n_states = likelihood.shape
    for row in range(len(beliefs)):
        action = np.uint64(actions[row])
        for attempt in range(3):
            for state in range(n_states):
                weight = 1.0 if attempt == 1 else beliefs[row, state]
                if weight > 0:
                    pair = np.uint64(state * n_actions) + action
                    for entry in range(first_entry[pair], first_entry[pair + np.uint64(1)]):
                        updated[row, next_state[entry]] += weight * chance[entry]
            observation, total = observations[row] if attempt < 2 else -1, 0.0
            for state in range(n_states):
                updated[row, state] *= likelihood[action, observation, state]
                total += updated[row, state]
            if total > 0:
                for state in range(n_states):
                    updated[row, state] /= total
                break
