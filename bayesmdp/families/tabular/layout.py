"""The states and actions of a tabular model, and a log's rows in their terms."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Ints
from bayesmdp.core.display import counted, in_words
from bayesmdp.families.tabular.posterior import LoggedTotals
from bayesmdp.modelling.check import Check
from bayesmdp.problems import checks
from bayesmdp.records.records import Records


class Layout:
    """`is_open[s, a]` marks the pairs that can be tried, and `size` counts the transition probabilities."""

    def __init__(
        self, states: Sequence[str], actions: Sequence[str], offers: Mapping[str, Sequence[str]]
    ) -> None:
        self.states = checks.as_names("state", states, len(states))
        self.actions = checks.as_names("action", actions, len(actions))
        self.shape, self.size = (len(states), len(actions)), len(states) ** 2 * len(actions)
        self.coords: dict[str, Sequence[str]] = {"state": states, "action": actions, "next_state": states}
        self.is_open = np.ones(self.shape, bool)
        for state, offered in zip(
            checks.indices_of("state", offers, self.states), offers.values(), strict=True
        ):
            self.is_open[state] = np.isin(
                range(len(actions)), checks.indices_of("action", offered, self.actions)
            )

    def numbered(self, log: Records, column: str) -> Ints:
        """`[row]`: the position of each row's "state", "action" or "next_state"."""
        labels, names = log.table[column].array, self.actions if column == "action" else self.states
        return checks.indices_of(column.removeprefix("next_"), labels.categories, names)[labels.codes]

    def tally(self, log: Records) -> LoggedTotals:
        state, action, next_state = (self.numbered(log, column) for column in self.coords)
        return LoggedTotals.of(self.shape, state, action, next_state, log.table["reward"].to_numpy())

    def pairs(self, marked: Bools) -> list[tuple[str, str]]:
        return [(str(self.states[state]), str(self.actions[action])) for state, action in np.argwhere(marked)]

    def untried(self, log: Records) -> list[tuple[str, str]]:
        return self.pairs(self.is_open & (self.tally(log).tries == 0))

    def coverage(self, log: Records) -> Check:
        tries = self.tally(log).tries.astype(int)
        untried = [f"action {action} in state {state}" for state, action in self.untried(log)]
        verdict = (
            f"Never tried, and so left at the prior: {in_words(untried)}. What cannot be tried belongs in "
            "terminal= or available=."
            if untried
            else f"Each action was tried in each state at least {counted(int(tries[self.is_open].min()), 'time')}."
        )
        return Check("coverage", not untried, verdict, pd.DataFrame(tries, self.states, self.actions))
