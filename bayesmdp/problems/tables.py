"""The arrays that MDPs, POMDPs and ensembles of them share, checked in one place."""

from __future__ import annotations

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
        return sp.csr_array(self.transition.reshape(-1, self.n_states))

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
        if sp.issparse(table):
            return self.sparse_transition.multiply(table).sum(axis=1).reshape(shape)
        if not self.is_sparse:
            return np.einsum("...t,...t->...", self.transition, table)
        entries = self.sparse_transition.tocoo()
        values = np.broadcast_to(table, (*shape, self.n_states))[
            *np.unravel_index(entries.row, shape), entries.col
        ]
        return np.bincount(entries.row, entries.data * values, entries.shape[0]).reshape(shape)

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
    available: ArrayLike | None = None,
    states: Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    measures: Mapping[str, Measure] | None = None,
    draws: Axes = (),
) -> dict[str, Any]:
    """The fields of `Tables` that say how the state moves and pays. `draws` is an ensemble's first axis."""
    transition, reward = checks.as_table("transition", transition), checks.as_table("reward", reward)
    n_states, n_actions = _sizes(transition, draws)
    state_names = checks.as_names("state", states, n_states)
    action_names = checks.as_names("action", actions, n_actions)
    pair = [("state", state_names), ("action", action_names)]
    triple = [*draws, *pair, ("next state", state_names)]

    available = np.ones((n_states, n_actions), bool) if available is None else np.array(available, bool)
    checks.check_shape("available", available, pair)
    if not (can_act := available.any(axis=1)).all():
        raise InputError(f"{checks.place(pair[:1], int(can_act.argmin())).capitalize()} has no action.")
    checks.check_distributions("transition", transition, triple, used=available)
    by_next_state = sp.issparse(reward) or reward.ndim == len(triple)
    checks.check_finite("reward", reward, triple if by_next_state else triple[:-1])
    return {
        "transition": transition,
        "reward": reward,
        "available": available,
        "discount": number("discount", discount, least=0, most=1),
        "initial": _checked_initial(initial, [*draws, pair[0]]),
        "states": state_names,
        "actions": action_names,
        "measures": {name: _checked_measure(name, m, draws, pair) for name, m in (measures or {}).items()},
    }


def _sizes(transition: Table, draws: Axes) -> tuple[int, int]:
    shape = transition.shape
    if sp.issparse(transition):
        rows_per_action = int(np.prod(checks.shape_of(draws))) * shape[-1]
        if len(shape) == 2 and 0 not in shape and shape[0] % rows_per_action == 0:
            return shape[1], shape[0] // rows_per_action
        raise InputError(f"A sparse transition needs shape (S * A, S) with row s * A + a, not {shape}.")
    if len(shape) == len(draws) + 3 and 0 not in shape and shape[-3] == shape[-1]:
        return shape[-1], shape[-2]
    swapped = len(shape) >= 3 and shape[-2] == shape[-1] > 0
    raise InputError(
        f"transition has shape {shape}, but needs the axes [{'draw, ' * len(draws)}state, action, next state]."
        + " It looks like [action, state, next state]: swap those first two axes." * swapped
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
