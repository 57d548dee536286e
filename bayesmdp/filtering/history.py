"""What was done and seen in a POMDP, checked and laid out as a chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Ints
from bayesmdp.core.errors import InputError
from bayesmdp.filtering.chain import HiddenChain, Matrices
from bayesmdp.filtering.chances import from_plain
from bayesmdp.filtering.steps import NEW_TRIP, UNSEEN, order_and_gaps
from bayesmdp.problems import POMDP
from bayesmdp.problems.checks import Names, index_of

MOST_BELIEF_ENTRIES = 250_000_000


@dataclass(frozen=True)
class TripHistory:
    """A chain whose steps are sorted by trip, and the way back to the steps as they were given.

    Attributes:
        order: For each of the chain's steps, its place among those given, or None if that is its own.
        lengths: The length of each trip, if the steps were given as a list of trips.
        fault: A sentence that names the first impossible observation, if there is one.
    """

    chain: HiddenChain
    order: Ints | None
    lengths: list[int] | None
    fault: str | None

    def possible_chain(self) -> HiddenChain:
        if self.fault:
            raise InputError(self.fault)
        return self.chain

    def as_input(self, values: np.ndarray[Any, Any], axis: int = 0) -> Any:
        """`values`, with the steps along `axis` laid out as they were given. Unequal trips make a list."""
        if self.order is not None:
            return values.take(np.argsort(self.order), axis)
        if self.lengths is None:
            return values
        if len(set(self.lengths)) > 1:
            return np.split(values, np.cumsum(self.lengths)[:-1], axis)
        return values.reshape(
            *values.shape[:axis], len(self.lengths), self.lengths[0], *values.shape[axis + 1 :]
        )


def read_history(pomdp: POMDP, actions: Any, observations: Any, trip: ArrayLike | None) -> TripHistory:
    if not isinstance(pomdp, POMDP):
        raise InputError(
            f"The filter needs a POMDP, not a {type(pomdp).__name__}. An ensemble's .mean() is one."
        )
    (actions, lengths), (observations, seen_lengths) = (
        _flat("actions", actions),
        _flat("observations", observations),
    )
    if len(actions) != len(observations) or lengths != seen_lengths:
        raise InputError(
            f"Each trip needs an observation for each action, but there are {len(actions)} actions and "
            f"{len(observations)} observations, or their trips differ. Write None where nothing was observed."
        )
    if len(actions) * pomdp.n_states > MOST_BELIEF_ENTRIES:
        raise InputError(
            f"Steps times states is above {MOST_BELIEF_ENTRIES:,}. Filter fewer trips at a time."
        )
    action, seen = (
        _numbers("action", actions, pomdp.actions),
        _numbers("observation", observations, pomdp.observations),
    )
    if (action == UNSEEN).any():
        raise InputError(f"The action at step {action.argmin()} is blank. Only observations may be.")

    order, new_trip = None, np.arange(len(action)) == 0
    if lengths is not None:
        if trip is not None:
            raise InputError("The steps are already given trip by trip. Leave out trip.")
        new_trip = np.diff(np.repeat(np.arange(len(lengths)), lengths), prepend=-1) > 0
    elif trip is not None:
        order, gap = order_and_gaps(len(action), trip)
        action, seen, new_trip = action[order], seen[order], gap == NEW_TRIP

    chain, fault = _as_chain(pomdp, action, seen, new_trip), None
    if (step := chain.impossible_step) is not None:
        place = f"step {step if order is None else order[step]}"
        if lengths is not None:
            number = int(np.searchsorted(np.cumsum(lengths), step, side="right"))
            place = f"step {step - sum(lengths[:number])} of trip {number}"
        fault = (
            f"The observation {pomdp.observations[seen[step]]!r} after action {pomdp.actions[action[step]]!r} at "
            f"{place}, counting from 0, is impossible in this problem. Check the record and the probabilities."
        )
    return TripHistory(chain, order, lengths, fault)


def _as_chain(pomdp: POMDP, action: Ints, seen: Ints, new_trip: Any) -> HiddenChain:
    n, n_actions = pomdp.n_states, pomdp.n_actions
    moves = pomdp.sparse_transition
    source, kind = np.divmod(np.repeat(np.arange(n * n_actions), np.diff(moves.indptr)), n_actions)
    target, entries = moves.indices.astype(np.int64), from_plain(moves.data)

    def matrices(rows: Ints, columns: Ints) -> Matrices:
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(n * n_actions + 1))
        return Matrices(starts, columns[order], entries[order][None])

    emission = np.ones((1, n_actions * pomdp.n_observations + 1, n))
    emission[0, :-1] = pomdp.observation.swapaxes(1, 2).reshape(-1, n)
    return HiddenChain(
        initial=from_plain(pomdp.initial[None]),
        arrivals=matrices(kind * n + target, source),
        departures=matrices(kind * n + source, target),
        emission=from_plain(emission),
        log_scale=np.zeros(emission.shape[:2]),
        new_trip=new_trip,
        move=action,
        index=np.where(seen == UNSEEN, emission.shape[1] - 1, action * pomdp.n_observations + seen),
    )


def _flat(name: str, given: Any) -> tuple[np.ndarray[Any, Any], list[int] | None]:
    """All the steps in one array, and the length of each trip if they came trip by trip."""
    if isinstance(given, list | tuple) and given and all(map(_is_sequence, given)):
        return np.array([step for trip in given for step in trip], object), [len(trip) for trip in given]
    steps = np.asarray(given) if hasattr(given, "__array__") else np.array(given, object)
    if steps.ndim not in (1, 2):
        raise InputError(f"{name} must be a list with an entry for each step, or a list of such trips.")
    return steps.ravel(), [steps.shape[1]] * len(steps) if steps.ndim == 2 and len(steps) else None


def _is_sequence(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _numbers(kind: str, steps: np.ndarray[Any, Any], names: Names) -> Ints:
    """Each step's position in `names`, or `UNSEEN` for None, NaN and -1."""
    if steps.dtype.kind in "iub" and steps.size and steps.min() >= UNSEEN and steps.max() < len(names):
        return steps.astype(np.int64)
    import pandas as pd

    try:
        codes, distinct = pd.factorize(steps)
    except TypeError:
        raise InputError(f"Each {kind} must be a name or a number.") from None
    numbers = []
    for code, item in enumerate(distinct.tolist()):
        item = int(item) if isinstance(item, float | np.floating | np.bool_) and item % 1 == 0 else item
        try:
            numbers.append(UNSEEN if item == UNSEEN else index_of(kind, item, names))
        except InputError as error:
            raise InputError(f"At step {(codes == code).argmax()}: {error}") from None
    return np.array([*numbers, UNSEEN])[codes]
