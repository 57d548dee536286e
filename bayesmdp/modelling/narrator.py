"""The part of a family that speaks to its reader."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.part import Part
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.records.records import Records


class Narrator[D: Decision](Part):
    """A family's sentences, tables and figures. All are optional."""

    # The one summary that stands for each parameter: "mean" or "median".
    centre: str = "mean"
    # What each parameter is, in a few plain words.
    meanings: Mapping[str, str] = {}
    # The report's figures by caption: the name of one of `bm.plots`, or your own `plot(fit, ax=ax)`.
    figures: Mapping[str, str | Callable[..., Any]] = {}

    def choices(self, records: Records) -> list[str]:
        """Sentences that say which model was fitted, and what was chosen for the user."""
        return []

    def findings(self, fit: Fit) -> list[str]:
        """What the posterior says, in a plain sentence or two."""
        return []

    def advice(self, fit: Fit, decision: D, recommendation: Recommendation) -> list[str] | None:
        """The advice and what it earns, in place of the usual sentences. The first is the instruction."""
        return None

    def advice_tables(self, fit: Fit, decision: D, recommendation: Recommendation) -> dict[str, pd.DataFrame]:
        """Tables that go with the advice, by title."""
        return {}

    def advice_figures(
        self, fit: Fit, decision: D, recommendation: Recommendation
    ) -> dict[str, Callable[..., Any]]:
        """Figures that go with the advice, by caption. Each is called as `plot(ax=ax)`."""
        return {}
