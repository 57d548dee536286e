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
from bayesmdp.problems.checks import Table
from bayesmdp.problems.mdp import MDP
from bayesmdp.problems.measure import Measure
from bayesmdp.problems.pomdp import POMDP
from bayesmdp.problems.tables import Tables, checked_dynamics, checked_observations

_PER_DRAW = ("transition", "reward", "initial", "observation", "observation_reward")


class Ensemble(Tables):
    """Equally likely problems with the same states, actions, observations and discount.

    Its arrays are the problems' own, stacked along a first axis of draws. `ensemble[i]` is a problem, and
    `ensemble[::2]` or `ensemble[[0, 3]]` a smaller ensemble.

    Args:
        problems: All MDPs, or all POMDPs.
        parameters: The values behind the draws, such as `{"p_stay": [0.9, 0.95]}`: a number for each draw.
    """

    parameters: Mapping[str, Floats]

    def __init__(
        self, problems: Iterable[MDP | POMDP], *, parameters: Mapping[str, ArrayLike] | None = None
    ) -> None:
        if not isinstance(problems, Iterable) or not (problems := list(problems)):
            raise InputError("An ensemble needs a list of at least one MDP or POMDP.")
        for position, problem in enumerate(problems):
            _check_alike(problem, position, problems[0])
        self._store(**_stacked(problems), parameters=_checked_parameters(parameters, len(problems)))

    @classmethod
    def from_arrays(
        cls,
        transition: ArrayLike,
        reward: ArrayLike,
        *,
        observation: ArrayLike | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        **settings: Any,
    ) -> Ensemble:
        """An ensemble from arrays whose first axis is the draw, without building each problem.

        `settings` are the other arguments of `MDP` or `POMDP`. `initial`, `observation`,
        `observation_reward` and measures may leave out the draw axis where all draws share them. A sparse
        `transition` holds the rows of one draw after another.
        """
        draws = [("draw", range(len(np.atleast_1d(reward if sp.issparse(transition) else transition))))]
        seen = {k: settings.pop(k) for k in ("observation_reward", "observations", "known") if k in settings}
        settings.setdefault("discount", 1.0)
        fields = checked_dynamics(transition, reward, draws=draws, **settings)
        if observation is not None:
            fields |= checked_observations(fields, observation, draws=draws, **seen)
        return cls._from_checked(**fields, parameters=_checked_parameters(parameters, len(draws[0][1])))

    @classmethod
    def from_posterior(
        cls, idata: Any, build: Callable[[dict[str, Any]], MDP | POMDP], *, draws: int = 1000
    ) -> Ensemble:
        """An ensemble from any PyMC posterior.

        Args:
            idata: What `pm.sample` returns, or its posterior group.
            build: Takes one draw, as a dict of values by variable name, and returns its problem.
            draws: The most draws to take, evenly spaced through the chains.
        """
        parameters = posterior_draws(idata, draws)
        count = len(next(iter(parameters.values())))
        problems = [
            build({name: values[draw] for name, values in parameters.items()}) for draw in range(count)
        ]
        return cls(problems, parameters=labelled_scalars(idata, parameters))

    def __len__(self) -> int:
        return len(self.initial)

    def __iter__(self) -> Iterator[MDP | POMDP]:
        return (self[draw] for draw in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> MDP | POMDP: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | Ints) -> Ensemble: ...
    def __getitem__(self, which: Any) -> Any:
        draws = np.arange(len(self))[which]
        pairs = self.n_states * self.n_actions

        def pick(table: Table) -> Table:
            if sp.issparse(table):
                return table[(np.atleast_1d(draws)[:, None] * pairs + np.arange(pairs)).ravel()]
            return np.ascontiguousarray(table[which])

        if draws.ndim == 0:
            return self._kind._from_checked(**self._mapped(pick))
        if not len(draws):
            raise InputError(f"That picks none of the ensemble's {counted(len(self), 'draw')}.")
        parameters = {name: values[draws] for name, values in self.parameters.items()}
        return Ensemble._from_checked(**self._mapped(pick), parameters=parameters)

    def mean(self) -> MDP | POMDP:
        """The problem whose probabilities and expected rewards are the means over the draws."""

        def average(table: Table) -> Table:
            if sp.issparse(table):
                same_pair = sp.kron(np.ones((1, len(self))), sp.eye_array(table.shape[0] // len(self)))
                return sp.csr_array(same_pair @ table) / len(self)
            return table.mean(axis=0)

        # Rewards and probabilities vary together, so the mean of the tables alone would miss the mean reward.
        fields = self._mapped(average) | {"reward": np.zeros(self.available.shape)}
        paid_by_observation = self._kind._from_checked(**fields).expected_reward
        fields["reward"] = self.expected_reward.mean(axis=0) - paid_by_observation
        return self._kind._from_checked(**fields)

    @property
    def _kind(self) -> type[MDP] | type[POMDP]:
        return MDP if self.observation is None else POMDP

    def _mapped(self, change: Callable[[Table], Table]) -> dict[str, Any]:
        """The fields, with `change` applied to each array that has a draw axis."""
        fields = self._fields()
        fields |= {name: change(fields[name]) for name in _PER_DRAW if fields[name] is not None}
        fields["measures"] = {name: Measure(change(m.values), m.kind) for name, m in self.measures.items()}
        return fields

    def _blocks(self) -> Sequence[Block]:
        return [f"An ensemble of {counted(len(self), self._kind.__name__)} with {self._size_in_words()}."]


def _check_alike(problem: MDP | POMDP, position: int, first: MDP | POMDP) -> None:
    if not isinstance(problem, MDP | POMDP) or isinstance(problem, POMDP) != isinstance(first, POMDP):
        raise InputError(f"An ensemble holds all MDPs or all POMDPs, but item {position} is {problem!r}")
    for name in ("states", "actions", "observations", "discount"):
        if (own := getattr(problem, name)) != (wanted := getattr(first, name)):
            own, wanted = (f"0 to {len(v) - 1}" if isinstance(v, range) else v for v in (own, wanted))
            raise InputError(
                f"Problem {position} has {name} {own}, but problem 0 has {wanted}. "
                f"An ensemble's problems must share their {name}."
            )
    if (differs := problem.available != first.available).any():
        where = checks.place([("state", first.states), ("action", first.actions)], int(differs.argmax()))
        raise InputError(f"Problems 0 and {position} disagree on whether {where} is available.")


def _stacked(problems: Sequence[MDP | POMDP]) -> dict[str, Any]:
    first = problems[0]
    fields = first._fields()
    shape = (*first.available.shape, first.n_states)
    if any(problem.is_sparse for problem in problems):
        fields["transition"] = sp.vstack([problem.sparse_transition for problem in problems], format="csr")
    else:
        fields["transition"] = np.stack([problem.transition for problem in problems])
    if any(sp.issparse(problem.reward) for problem in problems):
        fields["reward"] = sp.vstack([_sparse_reward(problem) for problem in problems], format="csr")
    elif any(problem.reward.ndim == 3 for problem in problems):
        fields["reward"] = np.stack([np.broadcast_to(np.atleast_3d(p.reward), shape) for p in problems])
    else:
        fields["reward"] = np.stack([problem.reward for problem in problems])
    fields["initial"] = np.stack([problem.initial for problem in problems])
    if isinstance(first, POMDP):
        fields["observation"] = np.stack([np.asarray(problem.observation) for problem in problems])
        paid = [problem.observation_reward for problem in problems]
        if any(table is not None for table in paid):
            nothing = np.zeros((first.n_actions, first.n_observations))
            fields["observation_reward"] = np.stack([nothing if table is None else table for table in paid])
        if not all(np.array_equal(np.asarray(p.known), np.asarray(first.known)) for p in problems):
            fields["known"] = None
    fields["measures"] = {
        name: Measure(np.stack([problem.measures[name].values for problem in problems]), measure.kind)
        for name, measure in first.measures.items()
        if all(name in problem.measures for problem in problems)
    }
    return fields


def _sparse_reward(problem: MDP | POMDP) -> sp.csr_array:
    if sp.issparse(problem.reward):
        return problem.reward
    possible = problem.sparse_transition > 0
    return sp.csr_array(possible.multiply(problem.reward.reshape(possible.shape[0], -1)))


def _checked_parameters(parameters: Mapping[str, ArrayLike] | None, count: int) -> dict[str, Floats]:
    given = {} if parameters is None else parameters
    tables = {str(name): checks.as_table(f"The parameter {name}", values) for name, values in given.items()}
    for name, values in tables.items():
        checks.check_finite(f"The parameter {name}", values, [("draw", range(count))])
    return tables
