"""A log of (state, action, reward, next state) rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import Block, counted, in_words
from bayesmdp.core.errors import InputError
from bayesmdp.records.cells import as_text_cells, header_key, respelled
from bayesmdp.records.labels import in_natural_order
from bayesmdp.records.numbers import counts, numbers
from bayesmdp.records.records import Records
from bayesmdp.records.sheet import Sheet
from bayesmdp.records.table_file import read_cells

_HEADERS = {
    "state": ("state", "s"),
    "action": ("action", "a"),
    "reward": ("reward", "r"),
    "next_state": ("next_state", "nextstate", "new_state", "s_next", "next"),
    "terminated": ("terminated", "terminal", "done"),
}
_NAMED = ("state", "action", "next_state")
_LARGEST_REWARD = 1e100


class TransitionLog(Records):
    """`table` has `state`, `action` and `next_state` as Categorical names, `reward`, and `terminated` as 0 or 1."""

    @property
    def states(self) -> list[str]:
        return _in_order({*self.table["state"].cat.categories, *self.table["next_state"].cat.categories})

    @property
    def actions(self) -> list[str]:
        return _in_order(set(self.table["action"].cat.categories))

    @property
    def ending_states(self) -> list[str]:
        """Those where a row says that the trip ended, and from which no row goes on."""
        ends = self.table["next_state"][self._terminated].unique()
        return _in_order(set(ends) - set(self.table["state"].unique()))

    @property
    def begins_run(self) -> Bools:
        """`[row]`: whether it does not go on from the row before."""
        state, arrived = (self.table[name].to_numpy() for name in ("state", "next_state"))
        return np.append(True, (state[1:] != arrived[:-1]) | self._terminated[:-1])

    @property
    def _terminated(self) -> Bools:
        return self.table["terminated"].to_numpy() > 0

    def summary(self) -> dict[str, Any]:
        totals = {"rows": self.rows, "states": self.states, "actions": self.actions}
        account = {"source": self.source, **self.reading}
        return totals | {"total_reward": float(self.table["reward"].sum())} | account

    def _cautions(self) -> list[str]:
        going_on = self._terminated & ~self.table["next_state"].isin(self.ending_states).to_numpy()
        cut_short = (
            f"{counted(int(going_on.sum()), 'row')} marked as an end led to a state from which other rows go on, "
            "and counted as cut short. If nothing is earned after them, give them a next state of their own."
        )
        return [cut_short] * bool(going_on.any())

    def _blocks(self) -> Sequence[Block]:
        headline = (
            f"{self.source}: {counted(self.rows, 'row')}, with {counted(len(self.states), 'state')} and "
            f"{counted(len(self.actions), 'action')}. The rows for each state and action:"
        )
        tried = pd.crosstab(self.table["state"], self.table["action"])
        return [headline, tried.reindex(self.states, columns=self.actions, fill_value=0), *self.warnings]


def read_log(
    source: Any,
    columns: Mapping[str, str] | None = None,
    *,
    decimal: str | None = None,
    sheet: str | None = None,
) -> TransitionLog:
    """The log in a file or DataFrame. `columns` maps a role to its header, as in `{"state": "level"}`."""
    if isinstance(source, TransitionLog):
        return source
    if unknown := sorted(set(columns or {}) - set(_HEADERS)):
        raise InputError(
            f"A log has no column role {unknown[0]!r}. The roles are {in_words(list(_HEADERS))}."
        )
    wanted = _HEADERS | {role: (header_key(header),) for role, header in (columns or {}).items()}
    labels = [key for role in _NAMED for key in wanted[role]]
    found = read_cells(source, [*labels, *wanted["reward"]], decimal=decimal, sheet_name=sheet)
    keys = {
        role: next((key for key in options if key in found.frame), "") for role, options in wanted.items()
    }
    for role, key in keys.items():
        if not key and (role != "terminated" or (columns or {}).get(role)):
            raise InputError(
                f"{found.name} has no column {wanted[role][0]!r}, only {in_words(list(found.headers.values()))}. "
                f"Name the one that holds the {role.replace('_', ' ')}, as in columns={{{role!r}: 'its header'}}."
            )
    reward = numbers(found, keys["reward"])
    found.refuse(
        keys["reward"], ~(np.abs(reward) < _LARGEST_REWARD), "Each row needs a number as its reward."
    )
    terminated = np.zeros(len(reward))
    if key := keys["terminated"]:
        terminated = counts(found, key)
        found.refuse(key, (terminated != 0) & (terminated != 1), "It must be 1 or 0, or true or false.")
    state, action, next_state = (_names(found, keys[role]) for role in _NAMED)
    table = {
        "state": state,
        "action": action,
        "reward": reward,
        "next_state": next_state,
        "terminated": terminated,
    }
    return TransitionLog(
        pd.DataFrame(table), found.name, found.account({k: key for k, key in keys.items() if key})
    )


def _names(sheet: Sheet, key: str) -> pd.Categorical:
    """A column as names, in which 3 and 3.0 are the same."""
    sheet.refuse(
        key, sheet.frame[key].isna().to_numpy(), "Each row needs a state, an action and a next state."
    )
    column = as_text_cells(sheet.frame[key]).cat.remove_unused_categories()
    return respelled(column, lambda names: names.str.replace(r"^(-?\d+)\.0*$", r"\1", regex=True)).array


def _in_order(names: set[str]) -> list[str]:
    return in_natural_order(pd.Series(sorted(names), dtype=str).astype("category")).cat.categories.tolist()
