"""The arrays that MDPs, POMDPs and ensembles of them share, checked in one place."""

from collections.abc import Iterable, Mapping
from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.display import Displayed, counted
from bayesmdp.core.errors import InputError, number
from bayesmdp.problems import checks
from bayesmdp.problems.checks import Axes, Names, Table
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.rows import Rows, read_only


class Tables(Displayed):
    """Checked, frozen arrays. In an ensemble, all but `available` and `known` start with a draw axis.

    Attributes:
        transition: `[s, a, s']`, or a CSR matrix with row `s * A + a`.
        reward: `[s, a]`, or `[s, a, s']` (as CSR, like `transition`, where it was given so).
        available: `[s, a]`, whether the action can be taken. Its rows are zero where it cannot.
        initial: `[s]`, the distribution of the first state.
        observation: `[a, s', o]`, or None where the state is seen.
        observation_reward: `[a, o]`, paid on top of `reward`, or None.
        known: `[s]`, a number for the part of the state that the agent always knows, or None.
        measures: What to report beside the return, by name.
    """

    transition: Table
    reward: Table
    available: Bools
    discount: float
    initial: Floats
    states: Names
    actions: Names
    measures: Mapping[str, Measure]
    observation: Floats | None = None
    observation_reward: Floats | None = None
    observations: Names | None = None
    known: Ints | None = None

    @classmethod
    def _from_checked(cls, **fields: Any) -> Self:
        tables = cls.__new__(cls)
        tables._store(**fields)
        return tables

    def _store(self, **fields: Any) -> None:
        for value in fields.values():
            checks.freeze(value)
        self.__dict__.update(fields)

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Tables.__annotations__}

    def __getstate__(self) -> dict[str, Any]:
        derived = {name for name, member in vars(Tables).items() if isinstance(member, cached_property)}
        return {name: value for name, value in self.__dict__.items() if name not in derived}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._store(**fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"A {type(self).__name__} cannot be changed. Build a new one.")

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.transition)

    @cached_property
    def sparse_transition(self) -> sp.csr_array:
        """The transition as a CSR matrix with row `s * A + a`; in an ensemble, the draws' rows in turn."""
        return checks.sparse_rows(self.transition)

    @cached_property
    def rows(self) -> Rows:
        """The form that MDP kernels read. A dense transition that is mostly zeros is read as a sparse one."""
        transition = self.transition
        if isinstance(transition, np.ndarray) and self.n_states > 16:
            table = transition.reshape(-1, self.n_states)
            sample = table[:: len(table) // 32 | 1]
            if np.count_nonzero(sample) < sample.size / 8:
                transition = self.sparse_transition
        return Rows.of(transition, self.expected_reward, self.available)

    @cached_property
    def terminal(self) -> Bools:
        """`[s]`: whether the state is never left and pays nothing, in every draw."""
        moves, shape = self.sparse_transition, (-1, *self.available.shape)
        first_column = moves.indices[np.minimum(moves.indptr[:-1], moves.nnz - 1)].reshape(shape)
        stays = (np.diff(moves.indptr) == 1).reshape(shape) & (
            first_column == np.arange(self.n_states)[:, None]
        )
        return ((stays & (self.expected_reward == 0)) | ~self.available).all(axis=(0, 2))

    def replace(
        self,
        *,
        discount: float | None = None,
        reward: Any = None,
        initial: ArrayLike | str | int | None = None,
    ) -> Self:
        """A copy with another discount, reward or first state. The probabilities are shared, not copied."""
        fields = self.__getstate__()
        draws = [("draw", range(count)) for count in self.initial.shape[:-1]]
        pair = [("state", self.states), ("action", self.actions)]
        if discount is not None:
            fields["discount"] = number("discount", discount, least=0, most=1)
        if reward is not None:
            fields["reward"] = _checked_reward(reward, [*draws, *pair], self.available)
        if initial is not None:
            fields["initial"] = _checked_initial(initial, [*draws, pair[0]])
        return self._from_checked(**fields)

    def restricted(self, allowed: Bools) -> Self:
        """A copy for solvers to search in, where only some of the available actions `[s, a]` can be taken."""
        rows = self.rows._replace(available=read_only(allowed))
        return self._from_checked(**self.__dict__ | {"available": rows.available, "rows": rows})

    @cached_property
    def expected_reward(self) -> Floats:
        """`[s, a]`: the mean reward of a step, with what its observation pays. Zero where unavailable."""
        shape = (*self.initial.shape, self.n_actions)
        reward = self.reward
        if sp.issparse(reward) or reward.shape != shape:
            reward = self._mean_over_next_state(reward)
        if self.observation is not None and self.observation_reward is not None:
            paid = np.einsum("...ato,...ao->...at", self.observation, self.observation_reward)
            reward = reward + self._mean_over_next_state(paid[..., None, :, :])
        checks.freeze(reward)
        return reward

    def _mean_over_next_state(self, table: Table) -> Floats:
        shape = (*self.initial.shape, self.n_actions)
        if not self.is_sparse and not sp.issparse(table):
            return np.einsum("...t,...t->...", self.transition, table)
        moves, means = self.sparse_transition, np.empty(shape)
        for part in checks.row_blocks(moves):
            if sp.issparse(table):
                means.reshape(-1)[part] = moves[part].multiply(table[part]).sum(axis=1)
            else:
                entries = moves[part].tocoo()
                pairs = np.unravel_index(part.start + entries.row, shape)
                values = np.broadcast_to(table, (*shape, self.n_states))[*pairs, entries.col]
                means.reshape(-1)[part] = np.bincount(entries.row, entries.data * values, entries.shape[0])
        return means

    def _size_in_words(self) -> str:
        sizes = [counted(self.n_states, "state"), counted(self.n_actions, "action")]
        if self.observations is not None:
            sizes.append(counted(len(self.observations), "observation"))
        return f"{', '.join(sizes)} and discount {self.discount:g}"


def checked_dynamics(
    transition: Any,
    reward: Any,
    *,
    discount: float,
    initial: ArrayLike | str | int | None = None,
    terminal: Iterable[object] | str | int = (),
    available: ArrayLike | None = None,
    states: Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    measures: Mapping[str, Measure] | None = None,
    draws: Axes = (),
) -> dict[str, Any]:
    """The fields of `Tables` that say how the state moves and pays. `draws` is an ensemble's first axis."""
    transition = checks.as_table("transition", transition)
    n_states, n_actions = _sizes(transition, draws)
    state_names = checks.as_names("state", states, n_states)
    action_names = checks.as_names("action", actions, n_actions)
    pair = [("state", state_names), ("action", action_names)]
    triple = [*draws, *pair, ("next state", state_names)]

    available = np.ones((n_states, n_actions), bool) if available is None else np.array(available, bool)
    checks.check_shape("available", available, pair)
    ends = _listed_states(terminal, state_names)
    if not available.all() and not (can_act := available.any(axis=1) | ends).all():
        raise InputError(
            f"In {checks.place(pair[:1], int(can_act.argmin()))} there is no action. "
            "Give it one, or list it in terminal= if trips end there."
        )
    available[ends] = False
    if not available.all():
        checks.clear_rows(transition, np.broadcast_to(available, checks.shape_of(triple[:-1])))
    checks.check_distributions("transition", transition, triple, used=available)
    reward = _checked_reward(reward, triple[:-1], available)
    available[ends] = True
    return {
        "transition": _absorbed(transition, ends) if ends.any() else transition,
        "reward": reward,
        "available": available,
        "discount": number("discount", discount, least=0, most=1),
        "initial": _checked_initial(initial, [*draws, pair[0]]),
        "states": state_names,
        "actions": action_names,
        "measures": {name: _checked_measure(name, m, draws, pair) for name, m in (measures or {}).items()},
    }


def _listed_states(listed: Any, states: Names) -> Bools:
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


def _checked_reward(reward: Any, pairs: Axes, available: Bools) -> Table:
    """Whatever is written for an action that is not available, such as -inf, becomes zero."""
    table = checks.as_table("reward", reward)
    axes = [*pairs, ("next state", pairs[-2][1])] if sp.issparse(table) or table.ndim > len(pairs) else pairs
    checks.check_shape("reward", table, axes)
    if not available.all():
        checks.clear_rows(table, np.broadcast_to(available, checks.shape_of(pairs)))
    checks.check_finite("reward", table, axes)
    return table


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


def _checked_initial(initial: ArrayLike | str | int | None, axes: Axes) -> Floats:
    shape, states = checks.shape_of(axes), axes[-1][1]
    if initial is None:
        return np.full(shape, 1 / len(states))
    if isinstance(initial, str | int | np.integer):
        initial = np.arange(len(states)) == checks.index_of("state", initial, states)
    table = _for_each_draw("initial", initial, axes, own_axes=1)
    checks.check_distributions("initial", table, axes)
    return table


def _checked_measure(name: str, measure: Measure, draws: Axes, pair: Axes) -> Measure:
    own_axes = {"total": pair, "mean": pair, "ever": pair[:1], "change": pair[1:]}
    if not isinstance(measure, Measure) or measure.kind not in own_axes:
        raise InputError(f"The measure {name!r} must be a Measure of kind {', '.join(own_axes)}.")
    axes = [*draws, *own_axes[measure.kind]]
    values = _for_each_draw(f"The measure {name!r}", measure.values, axes, own_axes=len(axes) - len(draws))
    checks.check_finite(f"The measure {name!r}", values, axes)
    checks.freeze(values)
    return Measure(values, measure.kind)


def _for_each_draw(what: str, value: Any, axes: Axes, *, own_axes: int) -> Floats:
    """`value` as an array, repeated for each draw if it came without a draw axis."""
    table, shape = checks.as_table(what, value), checks.shape_of(axes)
    return np.broadcast_to(table, shape).copy() if table.shape == shape[-own_axes:] else table


def checked_observations(
    dynamics: Mapping[str, Any],
    observation: Any,
    *,
    observation_reward: ArrayLike | None = None,
    observations: Iterable[object] | None = None,
    known: ArrayLike | None = None,
    draws: Axes = (),
) -> dict[str, Any]:
    """The fields of `Tables` that say what is seen, for `dynamics` from `checked_dynamics`."""
    table = checks.as_table("observation", observation)
    if table.ndim < 3 or 0 in table.shape:
        raise InputError(f"observation has shape {table.shape}, but needs [action, next state, observation].")
    names = checks.as_names("observation", observations, table.shape[-1])
    action, seen = ("action", dynamics["actions"]), ("observation", names)
    axes = [*draws, action, ("next state", dynamics["states"]), seen]
    table = _for_each_draw("observation", table, axes, own_axes=3)
    checks.check_distributions("observation", table, axes)
    fields: dict[str, Any] = {"observation": table, "observations": names}
    if observation_reward is not None:
        paid = _for_each_draw("observation_reward", observation_reward, [*draws, action, seen], own_axes=2)
        checks.check_finite("observation_reward", paid, [*draws, action, seen])
        fields["observation_reward"] = paid
    if known is not None:
        checks.check_shape("known", np.asarray(known), [("state", dynamics["states"])])
        fields["known"] = np.unique(np.asarray(known), return_inverse=True)[1]
    return fields
