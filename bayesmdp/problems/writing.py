"""Writing Cassandra's `.pomdp` and `.mdp` format."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.atomic import PathLike, atomic_path
from bayesmdp.core.errors import InputError
from bayesmdp.problems import MDP, POMDP, Problem, Stages
from bayesmdp.problems.checks import Names
from bayesmdp.problems.file_format.extras import extra_lines
from bayesmdp.problems.file_format.tokens import RESERVED

_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)


def write_problem(problem: Problem, path: PathLike) -> None:
    """Write a `.pomdp` or `.mdp` file, which `read_problem` reads back as the same problem.

    What the format cannot say goes into comments: names that it forbids, an MDP's unavailable actions
    and start distribution, `known`, `reward_variance` and measures. Other programs pass over those. They see a
    stand-in for each such name, and an unavailable action as a copy of the state's first available one,
    which changes no value.

    Args:
        problem: An MDP or a POMDP. Stages, durations and a POMDP's unavailable actions would change the values
            that other programs find, so they are refused.
        path: The file, which is written whole or not at all.
    """
    if isinstance(problem, MDP | POMDP | Stages):
        problem.check_plain("The .pomdp format")
    if isinstance(problem, POMDP) and not problem.available.all():
        raise InputError("The .pomdp format cannot say that a POMDP's action is not available.")
    if not isinstance(problem, MDP | POMDP):
        raise InputError(
            f"write_problem takes an MDP or a POMDP first, not a {type(problem).__name__}. "
            "From an ensemble, write one draw, ensemble[i], or ensemble.mean()."
        )
    kinds = ["states", "actions", "observations"][: 2 + isinstance(problem, POMDP)]
    names = {kind: _legal_names(getattr(problem, kind), kind[0]) for kind in kinds}
    lines = chain(extra_lines(problem, names), _preamble(problem, names), _Entries(problem, names).lines())
    with atomic_path(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def plain_decimal(value: float) -> str:
    """The shortest decimal that reads back exactly, with the point and no exponent, as pomdp-solve needs."""
    text = repr(float(value) + 0)
    return np.format_float_positional(value, trim="0") if "e" in text else text


def _legal_names(names: Names, prefix: str) -> list[str]:
    """Each name, or a stand-in that resembles it where the format forbids it."""
    if isinstance(names, range):
        return list(map(str, names))
    legal = {name for name in names if _NAME.fullmatch(name)} - RESERVED
    taken, written = legal | RESERVED, []
    for index, name in enumerate(names):
        if name not in legal:
            name = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII).strip("_")
            name = name if _NAME.fullmatch(name) else prefix + name
            while name in taken:
                name += f"_{index}"
            taken.add(name)
        written.append(name)
    return written


def _preamble(problem: Problem, names: dict[str, list[str]]) -> Iterator[str]:
    yield f"discount: {plain_decimal(problem.discount)}"
    yield "values: reward"
    for kind, written in names.items():
        yield f"{kind}: {len(written) if isinstance(getattr(problem, kind), range) else ' '.join(written)}"
    if isinstance(problem, POMDP):
        yield f"start: {' '.join(map(plain_decimal, problem.initial))}"
    elif np.count_nonzero(problem.initial) == 1:
        yield f"start: {names['states'][problem.initial.argmax()]}"


class _Entries:
    """The T:, O: and R: lines, one for each cell that is not zero."""

    def __init__(self, problem: Problem, names: dict[str, list[str]]) -> None:
        self.problem, self.names, self.decimal = problem, names, cache(plain_decimal)
        available = problem.available
        acts_as = np.where(available, np.arange(problem.n_actions), available.argmax(axis=1)[:, None])
        self.rows = (np.arange(problem.n_states)[:, None] * problem.n_actions + acts_as).ravel()

    def lines(self) -> Iterator[str]:
        problem = self.problem
        yield ""
        yield from (f"T: {cell} {self.decimal(p)}" for _, cell, p in self._cells(problem.sparse_transition))
        if problem.observation is not None:
            yield ""
            yield from self._observations(problem.observation)
        yield ""
        yield from self._rewards()

    def _cells(self, table: sp.csr_array, by_next_state: bool = True) -> Iterator[tuple[int, str, float]]:
        """The action, the "a : s : s'" and the value of each stored cell of a table with row `s * A + a`."""
        states, actions = self.names["states"], self.names["actions"]
        cells = table[self.rows].tocoo()
        columns: list[Ints | Floats] = [*np.divmod(cells.row, len(actions)), cells.col, cells.data]
        reached = states if by_next_state else ["*"]
        for state, action, next_state, value in zip(*(column.tolist() for column in columns), strict=True):
            yield action, f"{actions[action]} : {states[state]} : {reached[next_state]}", value

    def _observations(self, observation: Floats) -> Iterator[str]:
        states, seen = self.names["states"], self.names["observations"]
        actions = ["*"] if (observation == observation[0]).all() else self.names["actions"]
        for action, table in zip(actions, observation, strict=False):
            for state, sight in np.argwhere(table).tolist():
                yield f"O: {action} : {states[state]} : {seen[sight]} {self.decimal(table[state, sight])}"

    def _rewards(self) -> Iterator[str]:
        problem, paid = self.problem, self.problem.observation_reward
        by_next_state = sp.issparse(problem.reward) or problem.reward.ndim == 3
        cells = self._cells(sp.csr_array(problem.reward.reshape(len(self.rows), -1)), by_next_state)
        if paid is None:
            any_observation = " : *" * isinstance(problem, POMDP)
            yield from (f"R: {cell}{any_observation} {self.decimal(value)}" for _, cell, value in cells)
            return
        unpaid = ((action, f"{name} : * : *", 0.0) for action, name in enumerate(self.names["actions"]))
        for action, cell, value in chain(unpaid, cells):
            yield f"R: {cell}\n{' '.join(map(self.decimal, (value + paid[action]).tolist()))}"
