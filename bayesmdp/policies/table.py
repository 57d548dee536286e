"""Policies for MDPs: an action, or a distribution over actions, for each state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.errors import InputError
from bayesmdp.policies.actor import Actor, Moment, Start, drawn
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import checks
from bayesmdp.problems.checks import Names
from bayesmdp.problems.tables import Tables

_STATES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class TablePolicy(Policy):
    """What to do in each state. It indexes, iterates and compares like its array.

    `policy[0]` is an action's number, and `policy["low"]` is an action's name.

    Attributes:
        table: Actions `[s]`, actions by step `[t, s]`, or probabilities `[s, a]`. Actions are integers.
        states: The states' names, or a range.
        actions: The actions' names, or a range.
        repeats: Whether actions by step start again after the last, as for stages that repeat.
    """

    table: np.ndarray
    states: Names
    actions: Names
    repeats: bool = False

    @property
    def by_step(self) -> bool:
        return self.table.ndim == 2 and not self.is_stochastic

    @property
    def is_stochastic(self) -> bool:
        return self.table.dtype.kind == "f"

    @property
    def horizon(self) -> int | None:
        """The number of steps that a table by step serves, and None for any other."""
        return len(self.table) if self.by_step and not self.repeats else None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape

    @property
    def probabilities(self) -> Floats:
        """`[s, a]`, or `[t, s, a]` by step: the chance of each action."""
        if self.is_stochastic:
            return self.table
        return (self.table[..., None] == np.arange(len(self.actions))).astype(np.float64)

    @property
    def first_probabilities(self) -> Floats:
        """`[s, a]`: the chance of each action at the first step."""
        return self.at(0).probabilities

    def at(self, step: int, horizon: int | None = None) -> TablePolicy:
        """The table of one step. A plan for more steps than the `horizon` is followed in its last ones."""
        if not self.by_step:
            return self
        row = step % len(self) if self.repeats else step + len(self) - (horizon or len(self))
        return TablePolicy(self.table[row], self.states, self.actions)

    def actor(self, start: Start) -> Actor:
        return _ByState(self, np.asarray(start.first_states))

    def to_dict(self, step: int = 0) -> dict[Any, Any]:
        """`{state: action}` by name, or `{state: {action: chance}}`. A table by step gives that of `step`."""
        entries = self.at(step).table
        return {state: self._named(entry) for state, entry in zip(self.states, entries, strict=True)}

    def tolist(self) -> list[Any]:
        return self.table.tolist()

    def bind(self, problem: Tables) -> TablePolicy:
        return as_table_policy(self, problem)

    def _named(self, entry: Any) -> Any:
        if self.is_stochastic:
            return {name: float(chance) for name, chance in zip(self.actions, entry, strict=True) if chance}
        return self.actions[entry]

    def __getitem__(self, key: Any) -> Any:
        *step, state = key if isinstance(key, tuple) and self.by_step else (key,)
        if not isinstance(state, str):
            entry = self.table[key]
            return entry.item() if entry.ndim == 0 else entry
        if self.by_step and not step:
            raise InputError(f"This policy changes with the step. Ask for policy[step, {state!r}].")
        return self._named(self.table[*step, checks.index_of("state", state, self.states)])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.table, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __eq__(self, other: object) -> Any:
        return self.table == np.asarray(other)

    def __ne__(self, other: object) -> Any:
        return self.table != np.asarray(other)

    __hash__ = object.__hash__

    def _blocks(self) -> Sequence[Block]:
        entries = self.at(0).table[:_STATES_SHOWN]
        shown = {str(state): self._named(entry) for state, entry in zip(self.states, entries, strict=False)}
        by_step = f" and {counted(len(self), 'step')}. At the first step" if self.by_step else ""
        more = [f"and {len(self.states) - len(shown):,} more."] * (len(self.states) > len(shown))
        return [f"A policy for {counted(len(self.states), 'state')}{by_step}:", shown, *more]


@dataclass
class _ByState(Actor):
    policy: TablePolicy
    states: Ints

    def act(self, now: Moment) -> Ints:
        entries = self.policy.at(now.step, now.horizon).table[self.states]
        return drawn(entries, now.luck) if self.policy.is_stochastic else entries

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        self.states = np.where(action < 0, self.states, observation)


def as_table_policy(policy: Any, problem: Tables) -> TablePolicy:
    """`policy` as a table that has been checked against an MDP, or an ensemble of them.

    Args:
        policy: A `TablePolicy`; actions `[s]` or `[t, s]`, by number or name; probabilities `[s, a]`; or a
            mapping from states to actions, or to `{action: chance}`. A mapping may leave out the states
            where there is nothing to choose.
        problem: Where it is to act.
    """
    if isinstance(policy, TablePolicy):
        table = _in_order_of(policy, problem)
    elif isinstance(policy, Mapping):
        table = _from_mapping(policy, problem.at(0))
    else:
        table = _from_array(policy, problem.at(0))
    if table.dtype.kind == "f":
        checks.check_distributions("policy", table, [("state", problem.states), ("action", problem.actions)])
    else:
        _check_actions(table, problem)
    checks.freeze(table)
    fills_cycle = problem.repeat and table.dtype.kind != "f" and table.shape[:-1] == (len(problem.stages),)
    repeats = policy.repeats if isinstance(policy, TablePolicy) else bool(fills_cycle)
    bound = TablePolicy(table, problem.states, problem.actions, repeats)
    if problem.is_restricted:
        for step in range(bound.horizon or max(len(problem.stages), len(table) * repeats)):
            states, actions = np.nonzero(bound.at(step).probabilities)
            check_available(problem.at(step), states, actions, step if problem.has_stages else None)
    return bound


def check_available(problem: Tables, states: Ints, actions: Ints, step: int | None = None) -> None:
    """Refuse a policy that takes these actions in these states, unless they are all available."""
    if not (allowed := problem.available[states, actions]).all():
        state, action = problem.states[states[allowed.argmin()]], problem.actions[actions[allowed.argmin()]]
        when = "" if step is None else f", in step {step}"
        raise InputError(
            f"The policy takes an action that is not available: state {state!r}, action {action!r}{when}."
        )


def _in_order_of(policy: TablePolicy, problem: Tables) -> np.ndarray:
    """The table, rearranged where the problem lists the same names in another order."""

    def positions(kind: str, names: Names, among: Names) -> np.ndarray:
        if len(names) != len(among):
            raise InputError(f"The policy and the problem differ in their number of {kind}s.")
        if isinstance(names, range) or isinstance(among, range) or set(names) != set(among):
            return np.arange(len(names))
        return np.argsort(among)[np.argsort(np.argsort(names))]

    states = positions("state", problem.states, policy.states)
    if policy.is_stochastic:
        return policy.table[np.ix_(states, positions("action", problem.actions, policy.actions))]
    actions = positions("action", policy.actions, problem.actions)
    return np.ascontiguousarray(actions[policy.table[..., states]])


def _from_mapping(policy: Mapping[Any, Any], problem: Tables) -> np.ndarray:
    chances = np.zeros(problem.available.shape)
    states = checks.indices_of("state", policy, problem.states)
    for state, choice in zip(states, policy.values(), strict=True):
        mix = choice if isinstance(choice, Mapping) else {choice: 1}
        chances[state, checks.indices_of("action", mix, problem.actions)] = list(mix.values())
    left_out = np.setdiff1d(np.arange(problem.n_states), states)
    if len(
        undecided := left_out[(problem.available.sum(axis=1) > 1)[left_out] & ~problem.terminal[left_out]]
    ):
        raise InputError(f"The policy gives no action for state {problem.states[undecided[0]]!r}.")
    chances[left_out, problem.available[left_out].argmax(axis=1)] = 1
    return (
        chances if any(isinstance(choice, Mapping) for choice in policy.values()) else chances.argmax(axis=1)
    )


def _from_array(policy: Any, problem: Tables) -> np.ndarray:
    forms = f"an action for each of the {problem.n_states} states, or probabilities [state, action]"
    try:
        table = np.array(policy, order="C")
    except ValueError as error:
        raise InputError(f"A policy for this MDP is {forms}, not rows of different lengths.") from error
    if table.shape == problem.available.shape and table.dtype.kind in "fiub":
        # Whole numbers in a square could also be actions by step. Rows that mark one action are not.
        marks_one = ((table != 0).sum(axis=1) == 1).all() and (table.sum(axis=1) == 1).all()
        if table.dtype.kind == "f" or marks_one or problem.n_states != problem.n_actions:
            return table.astype(np.float64)
    if table.ndim not in (1, 2) or table.shape[-1] != problem.n_states or not table.size:
        supplied = f"an array of shape {table.shape}" if table.ndim else f"a {type(policy).__name__}"
        raise InputError(f"A policy for this MDP is {forms}, not {supplied}.")
    if table.dtype.kind in "UO":
        items = np.array(policy, dtype=object).ravel()
        return checks.indices_of("action", items, problem.actions).reshape(table.shape)
    if table.dtype.kind == "f" and (table.ndim == 2 or (table != np.round(table)).any()):
        raise InputError(f"A policy for this MDP is {forms}, not decimals of shape {table.shape}.")
    return table.astype(np.intp)


def _check_actions(table: np.ndarray, problem: Tables) -> None:
    if (unknown := (table < 0) | (table >= problem.n_actions)).any():
        at = int(unknown.argmax())
        raise InputError(
            f"The policy takes action {table.flat[at]} in state {problem.states[at % problem.n_states]!r}, "
            f"but the actions are 0 to {problem.n_actions - 1}."
        )
