"""The joint dynamics p(s', r | s, a), however they are listed, as the arguments of `MDP`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from bayesmdp.core.errors import InputError
from bayesmdp.problems import checks
from bayesmdp.problems.checks import Names

# The state, the action, the probability, the next state, the reward, and whether the trip ends.
type Outcome = tuple[Any, Any, float, Any, float, bool]

_END = "end"
_MOST_DENSE_ENTRIES = 10**6


def listed_outcomes(dynamics: Any) -> Iterator[Outcome]:
    """The outcomes in `dynamics[state][action]` or `dynamics[state, action]`."""
    for key, entry in _items(dynamics):
        for state, action, outcomes in _pairs(key, entry):
            if isinstance(outcomes, Mapping):
                outcomes = [
                    (chance, *np.array(result, object, ndmin=1)) for result, chance in outcomes.items()
                ]
            try:
                for chance, next_state, reward, *ends in () if outcomes is None else outcomes:
                    yield state, action, float(chance), next_state, float(reward), any(ends)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"The outcomes of state {state!r}, action {action!r} must be a list of (probability, "
                    f"next state, reward), or a dict of (next state, reward): probability, not {outcomes!r}."
                ) from error


def _items(table: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(table, str) or not isinstance(table, Iterable):
        raise InputError(f"The dynamics must be a dict or list by state and then by action, not {table!r}.")
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def _pairs(key: Any, entry: Any) -> list[tuple[Any, Any, Any]]:
    """A tuple is a state and an action, unless it leads to a dict of actions, as the cell of a grid may."""
    lists_actions = isinstance(entry, Mapping) and not any(map(np.isscalar, entry.values()))
    if isinstance(key, tuple) and len(key) == 2 and not lists_actions:
        return [(*key, entry)]
    return [(key, action, outcomes) for action, outcomes in _items(entry)]


def tabulated_outcomes(dynamics: Any, rewards: Any) -> Iterator[Outcome]:
    """The outcomes in an array `[s, a, s', k]` of the chances of reaching `s'` with `rewards[k]`."""
    table, levels = checks.as_table("dynamics", dynamics), checks.as_table("rewards", rewards)
    if table.ndim != 4 or table.shape[2:] != (len(table), levels.size):
        raise InputError(
            f"dynamics has shape {table.shape}, but needs the axes [state, action, next state, reward], "
            f"the last of length {levels.size}."
        )
    for state, action, next_state, level in np.argwhere(table != 0).tolist():
        yield state, action, table[state, action, next_state, level], next_state, levels.flat[level], False


def mdp_arguments(outcomes: Iterable[Outcome], states: Any, actions: Any) -> dict[str, Any]:
    """`transition`, `reward[s, a, s']`, `available` and names. Rewards that share a next state are averaged,
    and their spread is kept as `reward_variance`.
    """
    if not (outcomes := list(outcomes)):
        raise InputError("The dynamics list no outcome.")
    state, action, chance, next_state, reward, ends = zip(*outcomes, strict=True)
    states, visited = _numbered("state", state + next_state, states)
    actions, taken = _numbered("action", action, actions)
    source, target = visited.reshape(2, -1)
    chances, rewards, ending = np.array(chance), np.array(reward), np.array(ends)
    row = source * len(actions) + taken
    if (bad := ~(chances >= 0) | ~np.isfinite(rewards)).any():
        at = bad.argmax()
        raise InputError(
            f"An outcome of {checks.place([('state', states), ('action', actions)], row[at])} has probability "
            f"{chances[at]:g} and reward {rewards[at]:g}. Both must be finite, and the probability at least 0."
        )
    goes_on = np.isin(target, source[(source != target) | (rewards != 0)])
    terminal = np.setdiff1d(target[ending & ~goes_on], source).tolist()
    if (ending & goes_on).any():
        target = np.where(ending & goes_on, len(states), target)
        terminal.append(len(states))
        states = range(len(states) + 1) if isinstance(states, range) else (*states, _END)

    shape = (len(states) * len(actions), len(states))
    cells, cell = np.unique((row * len(states) + target)[chances > 0], return_inverse=True)
    merged, paid = (np.bincount(cell, weights[chances > 0]) for weights in (chances, chances * rewards))
    tables = [
        sp.csr_array((values, np.divmod(cells, len(states))), shape) for values in (merged, paid / merged)
    ]
    if shape[0] * shape[1] <= _MOST_DENSE_ENTRIES:
        tables = [table.toarray().reshape(len(states), len(actions), -1) for table in tables]
    spread = chances[chances > 0] * (rewards[chances > 0] - (paid / merged)[cell]) ** 2
    variance = np.bincount(row[chances > 0], spread, shape[0]).reshape(len(states), -1)
    available = np.bincount(row, minlength=shape[0]).reshape(len(states), -1) > 0
    names = {"states": states, "actions": actions}
    return {
        "transition": tables[0],
        "reward": tables[1],
        "reward_variance": variance if variance.max() > 1e-24 * np.abs(rewards).max() ** 2 else None,
        "available": available,
        "terminal": terminal,
    } | names


def _numbered(kind: str, labels: tuple[Any, ...], supplied: Any) -> tuple[Names, np.ndarray]:
    """The names, and each label's position. Labels that count from 0 are numbers, and any others are names."""
    distinct = list(dict.fromkeys(labels))
    counts = all(isinstance(label, int | np.integer) and label >= 0 for label in distinct)
    if supplied is not None:
        supplied = list(supplied)
        names = checks.as_names(kind, supplied, len(supplied))
        counts = counts and not set(distinct) <= set(supplied)
    elif counts := counts and max(distinct) < 2 * len(distinct):
        names = range(max(distinct) + 1)
    else:
        names = checks.as_names(kind, distinct, len(distinct))
    return names, checks.indices_of(kind, labels if counts else map(str, labels), names)
