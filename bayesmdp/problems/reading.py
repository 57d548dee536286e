"""Reading Cassandra's `.pomdp` and `.mdp` format."""

from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError, number
from bayesmdp.core.local_files import as_text, read_bytes
from bayesmdp.problems import MDP, POMDP, Problem, checks
from bayesmdp.problems.checks import Table
from bayesmdp.problems.file_format.entries import Entries
from bayesmdp.problems.file_format.extras import read_extras
from bayesmdp.problems.file_format.preamble import MOST_CELLS, read_preamble
from bayesmdp.problems.file_format.tokens import Tokens

_ALWAYS_DENSE = 2**16
_BLOCK_CELLS = 2**20


def read_problem(path: PathLike, discount: float | None = None) -> Problem:
    """Read a `.pomdp` or `.mdp` file. One without `observations:` is an MDP, whatever its extension.

    Costs become negative rewards, and rows that were rounded are rescaled to sum to one. The transition is
    sparse where it is large and mostly zeros.

    Args:
        path: A local file.
        discount: Replaces the file's discount, or supplies one that it lacks.

    Returns:
        An `MDP` or a `POMDP`.

    Raises:
        InputError: With the line at fault.
    """
    discount = None if discount is None else number("discount", discount, least=0, most=1)
    text = as_text(read_bytes(path), str(path))
    tokens = Tokens(text, str(path))
    preamble = read_preamble(tokens, discount)
    axes = [("action", preamble.actions), ("state", preamble.states), ("next state", preamble.states)]
    settings: dict[str, Any] = {
        name: getattr(preamble, name) for name in ("states", "actions", "discount", "initial")
    }
    is_mdp = preamble.observations is None
    transition = _transition(Entries(tokens, "T", axes, preamble.initial, reset_clears=not is_mdp))
    if preamble.observations is None:
        if (misplaced := tokens.is_word(tokens.heads, "O")).any():
            raise tokens.error(tokens.heads[misplaced.argmax()], "an O: entry needs an 'observations:' line.")
        reward = _reward(Entries(tokens, "R", axes), transition)
    else:
        seen = ("observation", preamble.observations)
        observation = _observation(Entries(tokens, "O", [axes[0], axes[2], seen]))
        settings |= {"observation": observation, "observations": preamble.observations}
        rewards = Entries(tokens, "R", [*axes, seen])
        if rewards.cites(3):
            reward, paid = _reward_by_observation(rewards, transition, observation)
            settings["observation_reward"] = None if paid is None else preamble.sign * paid + 0
        else:
            reward = _reward(rewards, transition)
    settings |= read_extras(text, tokens.name, preamble)
    try:
        return (MDP if is_mdp else POMDP)(transition, reward=reward * preamble.sign, **settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _transition(entries: Entries) -> Table:
    n_actions, n_states, _ = entries.shape
    _check_no_row_is_empty(entries)
    if n_states * n_actions * n_states <= min(max(_ALWAYS_DENSE, 4 * entries.count_set()), MOST_CELLS):
        state, action, next_state = np.ogrid[:n_states, :n_actions, :n_states]
        table = entries.at(action, state, next_state)
    else:
        action, state, next_state = entries.cells_set()
        cells = (state * n_actions + action).astype(np.int32), next_state.astype(np.int32)
        table = sp.csr_array((entries.at(action, state, next_state), cells), (n_states * n_actions, n_states))
        table.eliminate_zeros()
    _check_sums(entries, (table @ np.ones(n_states)).reshape(n_states, n_actions).T)
    return table


def _observation(entries: Entries) -> Floats:
    _check_no_row_is_empty(entries)
    table = entries.at(*np.indices(entries.shape, sparse=True))
    sums = table.sum(axis=2)
    _check_sums(entries, sums)
    return table / sums[..., None]


def _check_no_row_is_empty(entries: Entries) -> None:
    """A large header over a few entries is refused before its tables take any memory."""
    n_actions, n_states, _ = entries.shape
    if entries.count_set() < n_actions * n_states:
        action, state, _ = entries.cells_set()
        supplied = np.unique(action * n_states + state)
        _refuse_row(entries, int(np.count_nonzero(supplied == np.arange(len(supplied)))), 0)


def _check_sums(entries: Entries, sums: Floats) -> None:
    """Refuse the first row, of `sums[a, s]`, that is not a distribution."""
    if (wrong := (sums > 1 + checks.ROW_SUM_TOLERANCE) | (sums < 1 - checks.ROW_SUM_TOLERANCE)).any():
        _refuse_row(entries, row := int(wrong.argmax()), sums.flat[row])


def _refuse_row(entries: Entries, row: int, total: float) -> NoReturn:
    where = f"the {entries.letter}: probabilities for {checks.place(entries.axes[:2], row)}"
    if (position := entries.last_position(*divmod(row, entries.shape[1]))) < 0:
        raise entries.tokens.error(entries.tokens.heads[-1], f"the file ends without giving {where}.")
    raise entries.tokens.error(position, f"{where} sum to {total:.6g}, not 1.")


def _moves(transition: Table, n_actions: int) -> tuple[Ints, Ints, Ints]:
    """The action, state and next state of each cell that `transition` stores."""
    if isinstance(transition, np.ndarray):
        n_states = len(transition)
        state, action, next_state = np.ogrid[:n_states, :n_actions, :n_states]
        return action, state, next_state
    cells = transition.tocoo()
    return cells.row % n_actions, cells.row // n_actions, cells.col


def _shaped_like(transition: Table, values: Floats) -> Table:
    if isinstance(transition, np.ndarray):
        return values
    return sp.csr_array((values, transition.indices, transition.indptr), transition.shape)


def _reward(entries: Entries, transition: Table) -> Table:
    """The rewards where no entry tells observations apart: `[s, a]`, or by next state where they say so."""
    n_actions, n_states = entries.shape[:2]
    any_one = [np.zeros(1, int)] * (len(entries.shape) - 2)
    if entries.cites(2):
        return _shaped_like(transition, entries.at(*_moves(transition, n_actions), *any_one[1:]))
    return entries.at(np.arange(n_actions), np.arange(n_states)[:, None], *any_one)


def _reward_by_observation(
    entries: Entries, transition: Table, observation: Floats
) -> tuple[Table, Floats | None]:
    """The reward by next state, and `observation_reward[a, o]` where the rewards are the sum of two such parts.

    Where they are not, they are averaged over the observation. A few observations are looked at each time.
    """
    n_actions, _, n_observations = observation.shape
    moves = _moves(transition, n_actions)
    action, _, next_state = (index[..., None] for index in moves)
    first = entries.at(*moves, np.zeros(1, int))
    if first.size * n_observations > 4 * MOST_CELLS:
        raise InputError(
            f"{entries.tokens.name} pays by observation, for {first.size:,} transitions x {n_observations:,} "
            f"observations. The limit is {4 * MOST_CELLS:,}. Give the expected rewards, with '*' for the observation."
        )
    mean, paid, is_sum = np.zeros(first.shape), np.zeros((n_actions, n_observations)), True
    width = max(1, _BLOCK_CELLS // first.size)
    for start in range(0, n_observations, width):
        block = np.arange(start, min(start + width, n_observations))
        values = entries.at(*(index[..., None] for index in moves), block)
        mean += (values * observation[action, next_state, block]).sum(axis=-1)
        paid[action + np.zeros_like(values, int), block] = values - first[..., None]
        rounding = 1e-15 * (abs(values) + abs(first[..., None]) + abs(paid[action, block]))
        is_sum = is_sum and bool(
            (abs(first[..., None] + paid[action, block] - values) <= 16 * rounding).all()
        )
    return _shaped_like(transition, first if is_sum else mean), paid if is_sum and paid.any() else None
