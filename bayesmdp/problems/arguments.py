"""What users give for a problem, in any of its forms, as the checked fields of `Tables`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.errors import InputError, number
from bayesmdp.problems import checks
from bayesmdp.problems.checks import Axes, Names, Table
from bayesmdp.problems.measure import Measure


def checked_dynamics(
    transition: Any,
    reward: Any,
    *,
    discount: float = 1.0,
    initial: ArrayLike | str | int | None = None,
    terminal: Iterable[object] | str | int = (),
    available: ArrayLike | None = None,
    duration: ArrayLike | None = None,
    reward_variance: ArrayLike | None = None,
    states: Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    measures: Mapping[str, Measure] | None = None,
    draws: Axes = (),
) -> dict[str, Any]:
    """The fields that say how the state moves and pays. `draws` is an ensemble's first axis."""
    transition, reward = checks.as_table("transition", transition), checks.as_table("reward", reward)
    n_states, n_actions = _sizes(transition, draws)
    state_names = checks.as_names("state", states, n_states)
    action_names = checks.as_names("action", actions, n_actions)
    pair = [("state", state_names), ("action", action_names)]
    pairs, ends = [*draws, *pair], listed_states(terminal, state_names)

    available = checked_available(available, pair, _forbidden(reward, pairs), ends)
    if not available.all():
        checks.clear_rows(transition, np.broadcast_to(available, checks.shape_of(pairs)))
    checks.check_distributions(
        "transition", transition, [*pairs, ("next state", state_names)], used=available
    )
    return {
        "transition": _absorbed(transition, ends) if ends.any() else transition,
        "reward": checked_reward(reward, pairs, available),
        "reward_variance": checked_variance(reward_variance, pairs, available),
        "duration": checked_duration(duration, pair, available),
        "available": available | ends[:, None],
        "discount": number("discount", discount, least=0, most=1),
        "initial": checked_initial(initial, [*draws, pair[0]]),
        "states": state_names,
        "actions": action_names,
        "measures": checked_measures(measures or {}, pairs),
    } | dict.fromkeys(("observation", "observation_reward", "observations", "known"))


def checked_observations(
    dynamics: Mapping[str, Any],
    observation: Any,
    *,
    observation_reward: ArrayLike | None = None,
    observations: Iterable[object] | None = None,
    known: ArrayLike | None = None,
    draws: Axes = (),
) -> dict[str, Any]:
    """The fields that say what is seen, for `dynamics` from `checked_dynamics`."""
    table = checks.as_table("observation", observation)
    if table.ndim < 3 or 0 in table.shape:
        raise InputError(f"observation has shape {table.shape}, but needs [action, next state, observation].")
    names = checks.as_names("observation", observations, table.shape[-1])
    action, seen = ("action", dynamics["actions"]), ("observation", names)
    axes = [*draws, action, ("next state", dynamics["states"]), seen]
    table = _repeated(table, axes, own_axes=3)
    checks.check_distributions("observation", table, axes)
    fields: dict[str, Any] = {"observation": table, "observations": names}
    if observation_reward is not None:
        fields["observation_reward"] = finite(
            "observation_reward", observation_reward, [*draws, action, seen]
        )
    if known is not None:
        checks.check_shape("known", np.asarray(known), [("state", dynamics["states"])])
        fields["known"] = np.unique(np.asarray(known), return_inverse=True)[1]
    return fields


def checked_available(supplied: ArrayLike | None, pair: Axes, forbidden: Any, ends: Any = False) -> Bools:
    """`[s, a]`, from that or from `[a]`. It is False where `forbidden`, and in the states `ends`."""
    available = _repeated(
        np.ones(len(pair[1][1]), bool) if supplied is None else np.array(supplied, bool), pair, 1
    )
    checks.check_shape("available", available, pair)
    available &= np.logical_not(forbidden)
    if not available.all() and not (can_act := available.any(axis=1) | ends).all():
        raise InputError(
            f"In {checks.place(pair[:1], int(can_act.argmin()))} there is no action. "
            "Give it one, or list it in terminal= if trips end there."
        )
    available[ends] = False
    return available


def checked_reward(table: Table, pairs: Axes, available: Bools) -> Table:
    """Whatever is written for an action that is not available becomes zero."""
    if not sp.issparse(table) and table.shape == checks.shape_of(pairs[:-1]):
        table = table[..., None].repeat(available.shape[1], axis=-1)
    axes = [*pairs, ("next state", pairs[-2][1])] if sp.issparse(table) or table.ndim > len(pairs) else pairs
    checks.check_shape("reward", table, axes)
    if not available.all():
        checks.clear_rows(table, np.broadcast_to(available, checks.shape_of(pairs)))
    checks.check_finite("reward", table, axes)
    return table


def checked_variance(supplied: ArrayLike | None, pairs: Axes, available: Bools) -> Floats | None:
    if supplied is None:
        return None
    table = finite("reward_variance", supplied, pairs)
    checks.refuse_entries("reward_variance", table, pairs, table < 0, "A variance cannot be negative.")
    return table * available


def checked_duration(supplied: ArrayLike | None, pair: Axes, available: Bools) -> Floats | None:
    """`[s, a]`, from that, from `[a]` or from one number. It is None where every action takes one step."""
    if supplied is None:
        return None
    table = checks.as_table("duration", supplied)
    table = _repeated(table, pair, own_axes=min(table.ndim, 1))
    checks.check_shape("duration", table, pair)
    table[~available] = 1
    bad = ~((table > 0) & np.isfinite(table))
    checks.refuse_entries("duration", table, pair, bad, "An action must take a finite time above zero.")
    return None if (table == 1).all() else table


def checked_initial(initial: ArrayLike | str | int | None, axes: Axes) -> Floats:
    shape, states = checks.shape_of(axes), axes[-1][1]
    if initial is None:
        return np.full(shape, 1 / len(states))
    if isinstance(initial, str | int | np.integer):
        initial = np.arange(len(states)) == checks.index_of("state", initial, states)
    table = _repeated(checks.as_table("initial", initial), axes, own_axes=1)
    checks.check_distributions("initial", table, axes)
    return table


def checked_measures(measures: Mapping[str, Measure], pairs: Axes) -> dict[str, Measure]:
    *draws, state, action = pairs
    own_axes = {"total": [state, action], "mean": [state, action], "ever": [state], "change": [action]}
    checked = {}
    for name, measure in measures.items():
        if not isinstance(measure, Measure) or measure.kind not in own_axes:
            raise InputError(f"The measure {name!r} must be a Measure of kind {', '.join(own_axes)}.")
        own = own_axes[measure.kind]
        values = finite(f"The measure {name!r}", measure.values, [*draws, *own], len(own))
        checks.freeze(values)
        checked[name] = Measure(values, measure.kind)
    return checked


def finite(what: str, supplied: Any, axes: Axes, own_axes: int = 2) -> Floats:
    """`supplied` as a checked array with these axes, of which it may leave out all but the last `own_axes`."""
    table = _repeated(checks.as_table(what, supplied), axes, own_axes)
    checks.check_finite(what, table, axes)
    return table


def _repeated(table: Any, axes: Axes, own_axes: int) -> Any:
    """`table`, repeated along the first axes if it came with only the last `own_axes`."""
    shape = checks.shape_of(axes)
    lacks_axes = own_axes < len(shape) and table.shape == shape[len(shape) - own_axes :]
    return np.broadcast_to(table, shape).copy() if lacks_axes else table


def _forbidden(reward: Table, pairs: Axes) -> Any:
    """`[s, a]`: where the reward is -inf, in every draw and whatever follows."""
    shape = checks.shape_of(pairs)
    if (
        sp.issparse(reward)
        or reward.shape[: len(shape)] != shape
        or not reward.size
        or reward.min() > -np.inf
    ):
        return False
    return np.isneginf(reward).reshape(*shape, -1).all(axis=(*range(len(shape) - 2), -1))


def listed_states(listed: Any, states: Names) -> Bools:
    """`[s]`: the states that are given by name, by number or by a mask."""
    listed = list(listed) if np.iterable(listed) and not isinstance(listed, str) else [listed]
    if len(listed) == len(states) and all(isinstance(item, bool | np.bool_) for item in listed):
        return np.array(listed)
    mask = np.zeros(len(states), bool)
    mask[checks.indices_of("state", listed, states)] = True
    return mask


def _absorbed(transition: Table, ends: Bools) -> Table:
    """`transition`, in which the empty rows of the states in `ends` now lead back to them."""
    states = np.flatnonzero(ends)
    if isinstance(transition, np.ndarray):
        transition[..., states, :, states] = 1
        return transition
    n_actions = transition.shape[0] // len(ends)
    looping = np.repeat(ends, n_actions)
    places = transition.indptr[:-1][looping]
    transition.data = np.insert(transition.data, places, 1)
    transition.indices = np.insert(transition.indices, places, np.repeat(states, n_actions))
    transition.indptr[1:] += np.cumsum(looping, dtype=np.int32)
    return transition


def _sizes(transition: Table, draws: Axes) -> tuple[int, int]:
    shape = transition.shape
    if sp.issparse(transition):
        rows_per_action = int(np.prod(checks.shape_of(draws))) * shape[-1]
        if len(shape) == 2 and 0 not in shape and shape[0] % rows_per_action == 0:
            return shape[1], shape[0] // rows_per_action
        raise InputError(f"A sparse transition needs shape (S * A, S) with row s * A + a, not {shape}.")
    if len(shape) == len(draws) + 3 and 0 not in shape and shape[-3] == shape[-1]:
        return shape[-1], shape[-2]
    order = "action, state, next state" if shape[-2:-1] == shape[-1:] else "state, next state, action"
    swapped = len(shape) == len(draws) + 3 and 0 not in shape and len(set(shape[-3:])) == 2
    raise InputError(
        f"transition has shape {shape}, but needs the axes [{'draw, ' * len(draws)}state, action, next state]."
        + f" It looks like [{order}]: swap two axes with np.swapaxes." * swapped
    )
