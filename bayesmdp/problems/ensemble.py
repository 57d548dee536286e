"""Many problems of one shape, such as one for each posterior draw."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, counted
from bayesmdp.core.draws import labelled_scalars, posterior_draws
from bayesmdp.core.errors import InputError
from bayesmdp.problems import checks
from bayesmdp.problems.arguments import checked_dynamics, checked_observations
from bayesmdp.problems.checks import Names, Table
from bayesmdp.problems.mdp import MDP
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.pomdp import POMDP
from bayesmdp.problems.stages import Stages
from bayesmdp.problems.tables import Tables, check_alike, once_each

type Problem = MDP | POMDP | Stages

_PER_DRAW = ("transition", "reward", "reward_variance", "initial", "observation", "observation_reward")
_LABELS = ("parameters", "weights", "names")


class Ensemble(Tables):
    """Problems of which one is true, with the same states, actions, observations and discount.

    Its arrays are the problems' own, stacked along a first axis of draws. `ensemble[i]` is a problem, and
    `ensemble[::2]` or `ensemble[[0, 3]]` a smaller ensemble. `ensemble["name"]` picks a problem by name.

    Args:
        problems: All MDPs, all POMDPs or all `Stages`. They share what is available, and how long it takes.
        weights: How likely each is, such as the prior weights of rival models. They are scaled to sum to 1, and
            are even by default.
        names: A name for each. By default their numbers.
        parameters: The values behind the draws, such as `{"p_stay": [0.9, 0.95]}`: a number for each draw.

    Examples:
        >>> import bayesmdp as bm
        >>> poor, rich = (bm.MDP([[[1.0]]], [[pay]]) for pay in (1, 5))
        >>> rivals = bm.Ensemble([poor, rich], weights=[3, 1], names=["poor", "rich"])
        >>> rivals.mean().reward.tolist()
        [[2.0]]
    """

    parameters: Mapping[str, Floats]
    weights: Floats
    names: Names

    def __init__(
        self,
        problems: Iterable[Problem],
        *,
        weights: ArrayLike | None = None,
        names: Iterable[object] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if (
            isinstance(problems, Stages)
            or not isinstance(problems, Iterable)
            or not (problems := list(problems))
        ):
            raise InputError("An ensemble needs a list of at least one MDP or POMDP.")
        for position, problem in enumerate(problems):
            _check_alike(problem, position, problems[0])
        labels, stacks = _labels(len(problems), weights, names, parameters), _Stacks()
        by_stage = zip(*(problem.stages for problem in problems), strict=True)
        stages = [Ensemble._from_checked(**_stacked(stage, stacks), **labels) for stage in by_stage]
        self._store(**_like(problems[0], stages)._fields())

    @classmethod
    def from_arrays(
        cls,
        transition: ArrayLike,
        reward: ArrayLike,
        *,
        observation: ArrayLike | None = None,
        discount: float = 1.0,
        initial: ArrayLike | str | int | None = None,
        observation_reward: ArrayLike | None = None,
        terminal: Iterable[object] | str | int = (),
        available: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        reward_variance: ArrayLike | None = None,
        known: ArrayLike | None = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        observations: Iterable[object] | None = None,
        measures: Mapping[str, Measure] | None = None,
        weights: ArrayLike | None = None,
        names: Iterable[object] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> Ensemble:
        """An ensemble from arrays whose first axis is the draw, without building each problem.

        Any table but `transition` and `reward` may leave that axis out where all draws share it.

        Args:
            transition: `[draw, s, a, s']`, or a sparse matrix with the rows of one draw after another.
            reward: `[draw, s, a]` or `[draw, s, a, s']`.
            observation: `[draw, a, s', o]`, for POMDPs. By default the problems are MDPs.
            discount: From 0 to 1, which is the default.
            initial: `[draw, s]`, or one state. Even by default.
            observation_reward: `[draw, a, o]`, paid on top of `reward`. By default nothing.
            terminal: States where a trip ends. By default none.
            available: `[s, a]` or `[a]`, False where the action cannot be taken. By default all can.
            duration: `[s, a]` or `[a]`, the time that each action takes, 1 by default.
            reward_variance: `[draw, s, a]`, the variance of a reward that the tables leave out, 0 by default.
            known: `[s]`, a label for the part of a POMDP's state that is always revealed.
            states: Names for the states. By default their numbers.
            actions: Names for the actions. By default their numbers.
            observations: Names for the observations. By default their numbers.
            measures: What to report beside the return, by name.
            weights: `[draw]`, how likely each is. Even by default.
            names: A name for each draw. By default their numbers.
            parameters: The values behind the draws, by name: a number for each draw.

        Returns:
            The ensemble.
        """
        count = len(np.atleast_1d(reward if sp.issparse(transition) else transition))
        draws, labels = [("draw", range(count))], _labels(count, weights, names, parameters)
        fields = checked_dynamics(
            transition, reward, discount=discount, initial=initial, terminal=terminal, available=available,
            duration=duration, reward_variance=reward_variance, states=states, actions=actions, measures=measures,
            draws=draws,
        )  # fmt: skip
        if observation is None:
            return cls._from_checked(**fields, **labels)
        fields |= checked_observations(
            fields, observation, observation_reward=observation_reward, observations=observations, known=known,
            draws=draws,
        )  # fmt: skip
        return cls._from_checked(**fields, **labels)._completed(terminal)

    @classmethod
    def from_posterior(
        cls, idata: Any, build: Callable[[dict[str, Any]], Problem], *, draws: int = 1000
    ) -> Ensemble:
        """An ensemble from any PyMC posterior.

        Args:
            idata: What `pm.sample` returns, or its posterior group.
            build: Takes one draw, as a dict of values by variable name, and returns its problem.
            draws: The most draws to take, evenly spaced through the chains. By default 1,000.

        Returns:
            The ensemble, with the posterior's scalars as its `parameters`.
        """
        parameters = posterior_draws(idata, draws)
        return cls.built(parameters, build, labelled_scalars(idata, parameters))

    @classmethod
    def built(
        cls,
        draws: Mapping[str, Floats],
        build: Callable[[dict[str, Any]], Problem],
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> Ensemble:
        """The ensemble of `build(draw)` for each row of the arrays `draws`. The first problem out of line stops it."""
        problems: list[Problem] = []
        for draw in range(len(next(iter(draws.values())))):
            problems.append(build({name: values[draw] for name, values in draws.items()}))
            try:
                _check_alike(problems[-1], draw, problems[0])
            except InputError as error:
                raise InputError(
                    f"build must return a problem of one shape for every draw. {error}"
                ) from None
        return cls(problems, parameters=parameters)

    def __len__(self) -> int:
        return len(self.initial)

    def __iter__(self) -> Iterator[Any]:
        return (self[draw] for draw in range(len(self)))

    @overload
    def __getitem__(self, which: int | str) -> Any: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | Ints) -> Ensemble: ...
    def __getitem__(self, which: Any) -> Any:
        which = checks.index_of("problem", which, self.names) if isinstance(which, str) else which
        draws, pairs = np.arange(len(self))[which], self.n_states * self.n_actions

        @once_each
        def pick(table: Table) -> Table:
            if sp.issparse(table):
                return table[(np.atleast_1d(draws)[:, None] * pairs + np.arange(pairs)).ravel()]
            return np.ascontiguousarray(table[which])

        if draws.ndim == 0:
            kind = MDP if self.observations is None else POMDP
            return each_stage(self, lambda stage: kind._from_checked(**stage._mapped(pick)))
        if not len(draws):
            raise InputError(f"That picks none of the ensemble's {counted(len(self), 'draw')}.")
        names = [self.names[draw] for draw in draws] if isinstance(self.names, tuple) else []
        labels = _labels(
            len(draws),
            self.weights[draws] if self.weights[draws].any() else None,
            names if len(set(names)) == len(draws) else None,
            {name: values[draws] for name, values in self.parameters.items()},
        )
        return each_stage(self, lambda stage: Ensemble._from_checked(**stage._mapped(pick), **labels))

    @property
    def is_weighted(self) -> bool:
        """Whether some problems are likelier than others."""
        return bool(np.ptp(self.weights))

    def evenly_weighted(self) -> Ensemble:
        """The same problems, each as likely as the others."""
        return each_stage(self, lambda stage: stage.with_fields(weights=np.full(len(self), 1 / len(self))))

    def mean(self) -> Any:
        """The problem whose probabilities and expected rewards are the weighted means over the draws.

        Returns:
            An `MDP`, a `POMDP` or `Stages`.
        """
        if "_mean" not in self.__dict__:
            self.__dict__["_mean"] = self.group_means(np.zeros(len(self), int))[0]
        return self.__dict__["_mean"]

    def group_means(self, groups: Ints) -> Ensemble:
        """The `mean` of each group, weighted by its draws. `groups[draw]` counts from 0."""
        # A group with no weight still needs a mean.
        shares = (groups == np.arange(groups.max() + 1)[:, None]) * np.maximum(self.weights, 1e-200)
        labels = _labels(len(shares), np.bincount(groups, self.weights), None, None)
        shares /= shares.sum(axis=1, keepdims=True)

        @once_each
        def average(table: Table) -> Table:
            if sp.issparse(table):
                return sp.csr_array(sp.kron(shares, sp.eye_array(table.shape[0] // len(self)), "csr") @ table)
            return (shares @ table.reshape(len(self), -1)).reshape(-1, *table.shape[1:])

        def means(stage: Ensemble) -> Ensemble:
            # Rewards and probabilities vary together, so the mean of the tables alone would miss the mean reward.
            reward = average(stage.expected_reward)
            fields = stage._mapped(average, but="reward") | labels | {"reward": np.zeros_like(reward)}
            paid_by_observation = Ensemble._from_checked(**fields).expected_reward
            return Ensemble._from_checked(**fields | {"reward": reward - paid_by_observation})

        return each_stage(self, means)

    def _fields(self) -> dict[str, Any]:
        return {name: value for name, value in super()._fields().items() if name != "_mean"}

    def _in_stages(self, stages: tuple[Tables, ...], repeat: bool, kind: type[Tables]) -> Any:
        return super()._in_stages(stages, repeat, Ensemble)

    def _mapped(self, change: Callable[[Table], Table], but: str = "") -> dict[str, Any]:
        """The fields of a problem, with `change` applied to each array that has a draw axis."""
        fields = {name: value for name, value in self._fields().items() if name not in (*_LABELS, but)}
        fields |= {name: change(fields[name]) for name in _PER_DRAW if fields.get(name) is not None}
        fields["measures"] = {name: Measure(change(m.values), m.kind) for name, m in self.measures.items()}
        return fields

    def _blocks(self) -> Sequence[Block]:
        kind = "MDP" if self.observations is None else "POMDP"
        heading = f"An ensemble of {counted(len(self), kind)} with {self._size_in_words()}."
        if isinstance(self.names, range):
            return [heading + " They have weights." * self.is_weighted]
        return [f"{heading} Their weights:", dict(zip(self.names, self.weights, strict=True))]


def each_stage(problem: Tables, change: Callable[[Any], Tables]) -> Any:
    """`problem` with `change` made to each of its stages, or to itself if it has none."""
    return _like(problem, list(map(once_each(change), problem.stages)))


def _like(problem: Tables, stages: Sequence[Tables]) -> Any:
    return stages[0]._in_stages(tuple(stages), problem.repeat, Stages) if problem.has_stages else stages[0]


def _check_alike(problem: Problem, position: int, first: Problem) -> None:
    if not isinstance(problem, MDP | POMDP | Stages) or type(problem.at(0)) is not type(first.at(0)):
        raise InputError(f"An ensemble holds all MDPs or all POMDPs, but item {position} is {problem!r}")
    check_alike(problem, first, f"Problem {position}", "problem 0")
    if (len(problem.stages), problem.horizon) != (len(first.stages), first.horizon):
        raise InputError(f"Problems 0 and {position} differ in their stages. {first!r} {problem!r}")
    for stage, wanted in zip(problem.stages, first.stages, strict=True):
        times = [1 if each.duration is None else each.duration for each in (stage, wanted)]
        for what, differs in (
            ("whether {} is available", stage.available != wanted.available),
            ("the duration of {}", np.not_equal(times[0], times[1])),
        ):
            if differs.any():
                where = checks.place(first._axes, int(differs.argmax()))
                raise InputError(f"Problems 0 and {position} disagree on {what.format(where)}.")


def _labels(
    count: int, weights: Any, names: Any, parameters: Mapping[str, ArrayLike] | None
) -> dict[str, Any]:
    """What an ensemble has beside its problems' tables."""
    names = checks.as_names("problem", names, count)
    weights = np.ones(count) if weights is None else checks.as_table("weights", weights)
    checks.check_finite("weights", weights, [("problem", names)])
    checks.refuse_entries("weights", weights, [("problem", names)], weights < 0, "No weight can be negative.")
    if not weights.any():
        raise InputError("The weights are all zero. At least one problem needs a weight above zero.")
    supplied = {} if parameters is None else parameters
    tables = {
        str(name): checks.as_table(f"The parameter {name}", values) for name, values in supplied.items()
    }
    for name, values in tables.items():
        checks.check_finite(f"The parameter {name}", values, [("draw", range(count))])
    weights /= weights.max()
    return {"weights": weights / weights.sum(), "names": names, "parameters": tables}


class _Stacks(dict[tuple[int, ...], Table]):
    """Stacks tables along a draw axis. Stages that shared theirs in every draw share the stack."""

    def __call__(self, tables: Sequence[Table]) -> Table:
        if (key := tuple(map(id, tables))) not in self:
            self[key] = sp.vstack(tables, format="csr") if sp.issparse(tables[0]) else np.stack(tables)
        return self[key]


def _stacked(problems: Sequence[Tables], stack: _Stacks) -> dict[str, Any]:
    first, is_sparse = problems[0], any(problem.is_sparse for problem in problems)
    fields, shape = first._fields(), (*first.available.shape, first.n_states)
    fields["transition"] = stack([p.sparse_transition if is_sparse else p.transition for p in problems])
    if any(sp.issparse(problem.reward) for problem in problems):
        fields["reward"] = sp.vstack([_sparse_reward(problem) for problem in problems], format="csr")
    elif any(problem.reward.ndim == 3 for problem in problems):
        fields["reward"] = np.stack([np.broadcast_to(np.atleast_3d(p.reward), shape) for p in problems])
    else:
        fields["reward"] = np.stack([problem.reward for problem in problems])
    for name in ("initial", "observation", "observation_reward", "reward_variance"):
        tables = [getattr(problem, name) for problem in problems]
        if supplied := [table for table in tables if table is not None]:
            filled = [np.zeros_like(supplied[0]) if table is None else table for table in tables]
            fields[name] = stack(tables) if len(supplied) == len(tables) else np.stack(filled)
    if not all(np.array_equal(np.asarray(p.known), np.asarray(first.known)) for p in problems):
        fields["known"] = None
    fields["measures"] = {
        name: Measure(np.stack([problem.measures[name].values for problem in problems]), measure.kind)
        for name, measure in first.measures.items()
        if all(name in problem.measures for problem in problems)
    }
    return fields


def _sparse_reward(problem: Tables) -> sp.csr_array:
    if sp.issparse(problem.reward):
        return problem.reward
    possible = problem.sparse_transition > 0
    return sp.csr_array(possible.multiply(problem.reward.reshape(possible.shape[0], -1)))
