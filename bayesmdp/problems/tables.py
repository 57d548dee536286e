"""The arrays that MDPs, POMDPs, their stages and ensembles of them share."""

from collections.abc import Callable, Mapping
from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.display import Displayed, counted, in_words
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.problems import arguments, checks
from bayesmdp.problems.checks import Axes, Names, Table
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.rows import FlatMDP, read_only

_BY_STAGE = (
    *("transition", "reward", "reward_variance", "available", "duration"),
    *("observation", "observation_reward", "known"),
)

_DERIVED_BY_STAGE = ("sparse_transition", "rows", "expected_reward", "mean_square_reward")


class Tables(Displayed):
    """Checked, frozen arrays. In an ensemble, all but `available`, `duration` and `known` start with a draw axis.

    A problem with stages has only its names, `discount`, `initial` and the first stage's `measures`. Its other
    tables are those of `at(step)`.

    Attributes:
        transition: `[s, a, s']`, or a CSR matrix with row `s * A + a`.
        reward: `[s, a]`, or `[s, a, s']` (as CSR, like `transition`, where it was given so).
        reward_variance: `[s, a]`, the variance of a step's reward that the tables leave out, or None.
        available: `[s, a]`, whether the action can be taken.
        duration: `[s, a]`, the time that the action takes, or None where each takes one step.
        initial: `[s]`, the distribution of the first state.
        observation: `[a, s', o]`, or None where the state is seen.
        observation_reward: `[a, o]`, paid on top of `reward`, or None.
        known: `[s]`, a number for the part of the state that the agent always knows, or None.
        measures: What to report beside the return, by name.
    """

    transition: Table
    reward: Table
    reward_variance: Floats | None
    available: Bools
    duration: Floats | None
    discount: float
    initial: Floats
    states: Names
    actions: Names
    measures: Mapping[str, Measure]
    observation: Floats | None
    observation_reward: Floats | None
    observations: Names | None
    known: Ints | None

    repeat = False
    weights = read_only(np.ones(1))

    @classmethod
    def _from_checked(cls, **fields: Any) -> Self:
        tables = object.__new__(cls)
        tables._store(**fields)
        return tables

    def _store(self, **fields: Any) -> None:
        for value in fields.values():
            checks.freeze(value)
        self.__dict__.update(fields)

    def _fields(self) -> dict[str, Any]:
        """All that is stored, without what was derived from it."""
        return {name: value for name, value in self.__dict__.items() if name not in _DERIVED}

    def _in_stages(self, stages: tuple[Tables, ...], repeat: bool, kind: type[Tables]) -> Any:
        """The problem of this `kind` that has these stages, of which this is the first."""
        shared = {name: value for name, value in self._fields().items() if name not in _BY_STAGE}
        return kind._from_checked(**shared, _stages=stages, repeat=repeat)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), self._fields())

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"A {type(self).__name__} cannot be changed. Build a new one.")

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if self.has_stages and name in _BY_STAGE + _DERIVED_BY_STAGE:
                raise AttributeError(f"Each stage has its own {name}: use problem.at(step).{name}.")
            return object.__getattribute__(self, name)

    @property
    def has_stages(self) -> bool:
        return "_stages" in self.__dict__

    @property
    def stages(self) -> tuple[Any, ...]:
        """The problem of each stage. One that never changes is its own only stage."""
        return self.__dict__.get("_stages") or (self,)

    @property
    def horizon(self) -> int | None:
        """The number of stages, unless they repeat or there are none."""
        return len(self.stages) if self.has_stages and not self.repeat else None

    def at(self, step: int) -> Any:
        """The problem that holds in `step`, counted from 0."""
        return self.stages[step % len(self.stages)] if self.has_stages else self

    @cached_property
    def has_durations(self) -> bool:
        return any(stage.duration is not None for stage in self.stages)

    @property
    def is_timed(self) -> bool:
        """Whether it takes a clock to follow: it has stages or durations."""
        return self.has_stages or self.has_durations

    def check_plain(self, what: str) -> None:
        """Refuse stages and durations, which `what` cannot take."""
        if self.has_stages:
            raise InputError(f"{what} cannot take stages. Give it one of them, such as problem.at(0).")
        if self.has_durations:
            raise InputError(f"{what} cannot take a duration. Give it problem.replace(duration=1).")

    def check_whole_durations(self, what: str) -> None:
        for stage in self.stages:
            if (duration := stage.duration) is not None:
                rule = f"With {what}, every duration must be a whole number."
                checks.refuse_entries("duration", duration, self._axes[-2:], duration % 1 != 0, rule)

    @property
    def _axes(self) -> Axes:
        """Those of `expected_reward`."""
        draws = [("draw", range(count)) for count in self.initial.shape[:-1]]
        return [*draws, ("state", self.states), ("action", self.actions)]

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def n_observations(self) -> int:
        """In an MDP, what is observed is the state."""
        return len(self.observations or self.states)

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.transition)

    @cached_property
    def sparse_transition(self) -> sp.csr_array:
        """The transition as a CSR matrix with row `s * A + a`; in an ensemble, the draws' rows in turn."""
        return checks.sparse_rows(self.transition)

    @cached_property
    def rows(self) -> FlatMDP:
        """The form that MDP kernels read. A dense transition that is mostly zeros is read as a sparse one."""
        transition = self.transition
        if isinstance(transition, np.ndarray) and self.n_states > 16:
            table = transition.reshape(-1, self.n_states)
            sample = table[:: len(table) // 32 | 1]
            if np.count_nonzero(sample) < sample.size / 8:
                transition = self.sparse_transition
        return FlatMDP.of(transition, self.expected_reward, self.available)

    @cached_property
    def terminal(self) -> Bools:
        """`[s]`: whether the state is never left and pays nothing, in every draw and stage."""
        if self.has_stages:
            ends = np.ones(self.n_states, bool)
            for stage in self.stages:
                ends &= stage.terminal if ends.any() else False
            return ends
        if not (
            idle := (self.expected_reward == 0).reshape(-1, *self.available.shape).all(axis=(0, 2))
        ).any():
            return idle
        moves, shape = self.sparse_transition, (-1, *self.available.shape)
        first_column = moves.indices[np.minimum(moves.indptr[:-1], moves.nnz - 1)].reshape(shape)
        stays = (np.diff(moves.indptr) == 1).reshape(shape) & (
            first_column == np.arange(self.n_states)[:, None]
        )
        return idle & (stays | ~self.available).all(axis=(0, 2))

    def replace(
        self,
        *,
        discount: float | None = None,
        reward: Any = None,
        initial: ArrayLike | str | int | None = None,
        available: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        observation_reward: ArrayLike | None = None,
        reward_variance: ArrayLike | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> Self:
        """A copy with some arguments replaced, in every stage. What is left out stays, and is shared with the copy.

        Args:
            discount: From 0 to 1.
            reward: `[s]`, `[s, a]` or `[s, a, s']`.
            initial: The distribution of the first state, or one state.
            available: `[s, a]` or `[a]`. It can take actions away, and not add them.
            duration: `[s, a]`, `[a]` or one number: the time that each action takes.
            observation: `[a, s', o]`, for a POMDP.
            observation_reward: `[a, o]`, for a POMDP.
            reward_variance: `[s, a]`, the variance of a reward that the tables leave out.
            measures: What to report beside the return, by name.

        Returns:
            A problem of the same kind.
        """
        supplied = {name: value for name, value in locals().items() if name != "self"}
        if self.has_stages:
            stages = tuple(map(once_each(lambda stage: stage.replace(**supplied)), self.stages))
            return stages[0]._in_stages(stages, self.repeat, type(self))._check_known()
        fields, pairs = self._fields(), self._axes
        if discount is not None:
            fields["discount"] = number("discount", discount, least=0, most=1)
        if initial is not None:
            fields["initial"] = arguments.checked_initial(initial, pairs[:-1])
        if available is not None:
            fields["available"] = arguments.checked_available(available, pairs[-2:], ~self.available)
        if reward is not None:
            fields["reward"] = arguments.checked_reward(
                checks.as_table("reward", reward), pairs, fields["available"]
            )
        if duration is not None:
            fields["duration"] = arguments.checked_duration(duration, pairs[-2:], fields["available"])
        if reward_variance is not None:
            fields["reward_variance"] = arguments.checked_variance(
                reward_variance, pairs, fields["available"]
            )
        if measures is not None:
            fields["measures"] = arguments.checked_measures(measures, pairs)
        if observation is None and observation_reward is None:
            return self._from_checked(**fields)._check_known()
        if self.observations is None:
            raise InputError("An MDP shows its state, and has no observations to replace. Build a POMDP.")
        fields |= arguments.checked_observations(
            fields,
            self.observation if observation is None else observation,
            observation_reward=observation_reward,
            observations=self.observations,
            draws=pairs[:-2],
        )
        problem = self._from_checked(**fields)._check_known()
        has_offsets = self.observation_reward is not None and self.reward.shape == self.expected_reward.shape
        if has_offsets and self.terminal.any():
            offset = self.reward.reshape(-1, *self.available.shape).any(axis=(0, 2))
            return problem._ending_in(self.terminal & offset)
        return problem

    def _completed(self, terminal: Any) -> Self:
        """A new POMDP, or ensemble of them, once what spans several of its tables is settled."""
        return self._ending_in(arguments.listed_states(terminal, self.states))._check_known()

    def _ending_in(self, ends: Bools) -> Self:
        """A copy in which the rewards in the states `ends` offset what their observations pay."""
        if self.observation_reward is None or not ends.any():
            return self
        unpaid = self._from_checked(**self._fields() | {"reward": np.zeros_like(self.expected_reward)})
        reward = (
            self.reward
            if self.reward.shape == unpaid.reward.shape
            else self.mean_over_next_state(self.reward)
        )
        offset = np.where(ends[:, None], -unpaid.expected_reward, reward)
        return self._from_checked(**self._fields() | {"reward": offset})

    def _check_known(self) -> Self:
        """Refuse a POMDP in which an agent could not know what is available, or how long it takes."""
        if self.observations is not None and (self.is_restricted or self.has_durations):
            goes_on = ~self.terminal
            tables = [
                t[goes_on]
                for stage in self.stages
                for t in (stage.available, stage.duration)
                if t is not None
            ]
            if any((table != table[:1]).any() for table in tables):
                from bayesmdp.problems.blocks import check_known  # Only now is Numba needed.

                check_known(self)
        return self

    def with_fields(self, **fields: Any) -> Self:
        """A copy with other tables, for transformations that keep a problem sound. Nothing is checked."""
        return self._from_checked(**self._fields() | fields)

    def paying(self, reward: Floats | None = None, **fields: Any) -> Self:
        """`with_fields`, where each step pays just `reward[s, a]`: by default its expected reward."""
        reward = self.expected_reward if reward is None else reward
        return self.with_fields(reward=reward, observation_reward=None, reward_variance=None, **fields)

    def steps_of(self, horizon: int | None) -> int | None:
        """The `horizon` that was asked for, which is by default the number of stages, and at most that."""
        if self.horizon and horizon is not None and whole_number("horizon", horizon) > self.horizon:
            raise InputError(
                f"There are {counted(self.horizon, 'stage')}, too few for horizon={horizon:,}. "
                "Add more, or give repeat=True."
            )
        return self.horizon if horizon is None else horizon

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest expected reward of an available action."""
        stages = {id(stage): stage for stage in self.stages}.values()
        paid = [
            s.expected_reward if s.available.all() else s.expected_reward[..., s.available] for s in stages
        ]
        return float(min(part.min() for part in paid)), float(max(part.max() for part in paid))

    @cached_property
    def is_restricted(self) -> bool:
        """Whether some action is not available, in some state and stage."""
        return not all(stage.available.all() for stage in self.stages)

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
            reward = self.mean_over_next_state(reward)
        if self.observation is not None and self.observation_reward is not None:
            paid = np.einsum("...ato,...ao->...at", self.observation, self.observation_reward)
            reward = reward + self.mean_over_next_state(paid[..., None, :, :])
        if not self.available.all():
            reward = reward * self.available
        checks.freeze(reward)
        return reward

    @cached_property
    def mean_square_reward(self) -> Floats:
        """`[s, a]`: the mean square of a step's reward, from which the spread of returns follows."""
        reward, mean = self.reward, self.expected_reward
        paid = paid_squared = np.zeros((*self.initial.shape[:-1], 1, self.n_actions, self.n_states))
        if self.observation is not None and self.observation_reward is not None:
            paid, paid_squared = (
                np.einsum("...ato,...ao->...at", self.observation, self.observation_reward**power)[
                    ..., None, :, :
                ]
                for power in (1, 2)
            )
        if sp.issparse(reward):
            cells = sp.coo_array(reward)
            extra = np.broadcast_to(paid, (*mean.shape, self.n_states))[
                *np.unravel_index(cells.row, mean.shape), cells.col
            ]
            square = self.mean_over_next_state(
                sp.csr_array((cells.data * (cells.data + 2 * extra), cells.coords), cells.shape)
            )
        elif reward.shape == mean.shape:
            square = reward * (2 * mean - reward)
        else:
            square = self.mean_over_next_state(reward * (reward + 2 * paid))
        if paid_squared.any():
            square = square + self.mean_over_next_state(paid_squared)
        return square if self.reward_variance is None else square + self.reward_variance

    def mean_over_next_state(self, table: Table) -> Floats:
        """`[s, a]`: the mean of `table[s, a, s']`, whose axes may have length 1."""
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
        if self.has_stages:
            sizes.append(counted(len(self.stages), "repeating stage" if self.repeat else "stage"))
        sizes += ["durations"] * self.has_durations
        return f"{', '.join(sizes)} and discount {self.discount:g}"


_DERIVED = {name for name, member in vars(Tables).items() if isinstance(member, cached_property)}


def check_alike(problem: Tables, first: Tables, name: str, first_name: str) -> None:
    """Refuse two problems that cannot be draws of one ensemble, or stages of one problem."""
    for field in ("states", "actions", "observations", "discount"):
        if (own := getattr(problem, field)) is not (wanted := getattr(first, field)) and own != wanted:
            raise InputError(
                f"{name} has {field} {_described(own)}, but {first_name} has {_described(wanted)}. "
                f"They must share their {field}."
            )


def _described(value: Names | float | None) -> str:
    if isinstance(value, tuple):
        return in_words(value)
    return f"0 to {len(value) - 1}" if isinstance(value, range) else str(value)


def once_each[U](change: Callable[[Any], U]) -> Callable[[Any], U]:
    """`change`, which is made only once to an object that comes again, as the tables that stages share do."""
    done: dict[int, tuple[Any, U]] = {}

    def changed(item: Any) -> U:
        if id(item) not in done:
            done[id(item)] = item, change(item)
        return done[id(item)][1]

    return changed


def _restored[T: Tables](kind: type[T], fields: dict[str, Any]) -> T:
    return kind._from_checked(**fields)
