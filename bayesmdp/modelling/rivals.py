"""Rival models of the same records, and the choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayesmdp.modelling.fit import Fit


@dataclass(frozen=True)
class Rivals:
    """Models that share the user's actions, costs and measures, ranked by how well they forecast.

    Attributes:
        table: A row for each model, under a few plain words, best first: its log `score`, its `shortfall` from the
            chosen one with that figure's standard `error`, and whether it has a `hidden` state.
        chosen: The row of the model to use.
        fits: Quick approximate fits by row: of the chosen model, of the close runners-up, and of the best one with
            no hidden state.
    """

    table: pd.DataFrame
    chosen: str
    fits: Mapping[str, Fit]
