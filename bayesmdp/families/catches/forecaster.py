"""A lake's or a run's forecasts of its records, and its hidden path."""

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws
from bayesmdp.core.arrays import Floats
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches.design import gaps
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.records.records import Records

_GRADES = ["low", "middle", "high"]


class CatchForecaster(Forecaster):
    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        design = self.family.design(records)
        return design.tracked(parameters).log_predictive[:, design.seen]

    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        return self.family.design(records).draw_forecast(parameters, generator(seed))

    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        return self.family.design(records).mean_forecast(parameters)

    def hidden_path(self, fit: Fit) -> pd.DataFrame:
        """The chance of each hidden state (columns) given all the records, by trip, step and any date (index)."""
        table, draws = (
            fit.records.table,
            min(affordable_draws(fit.records, 100), 8 + 400 // len(self.family.states)),
        )
        smoothed = (
            self.family.design(fit.records).tracked(fit.parameters(draws), smooth=True).smoothed.mean(axis=0)
        )
        steps = table.loc[gaps(table) != 0, [name for name in ("trip", "step", "date") if name in table]]
        chances, names = self.in_brief(smoothed)
        columns = pd.Index(names, name="site" if self.family.moving_part == "school" else "level")
        return pd.DataFrame(chances, pd.MultiIndex.from_frame(steps), columns)

    def in_brief(self, chances: Floats) -> tuple[Floats, list[str]]:
        """From `[..., s]`, the chances of the states that people ask about, with their names. A grid has three."""
        hidden = self.family.hidden_states
        by_part = chances.reshape(*chances.shape[:-1], hidden.trip_points, -1)
        chances = by_part.sum(axis=-1 if hidden.dynamics == "none" and hidden.trip_points > 1 else -2)
        if hidden.dynamics in ("school", "jumps") or chances.shape[-1] == 1:
            return chances, list(hidden.moving)
        middle = chances.shape[-1] // 2
        return np.add.reduceat(chances, [0, middle - 1, middle + 2], axis=-1), _GRADES

    def remedy(self, fit: Fit, check: str) -> str:
        family = self.family
        if check != "streaks" and family.catches == "poisson":
            return 'Try catches="negative-binomial".'
        if fit.asked is None and not (family.trip_effects and family.site_effects):
            return "Let analyze choose the model from the records, with trips, sites and a season."
        if (
            check != "streaks"
            and not family.day_effects
            and fit.records.usable.duplicated(["trip", "step"]).any()
        ):
            return "Try day_effects=True."
        used = f"{family.formula} {' '.join(family.pool)}"
        if unused := [name for name in fit.records.covariates if name not in used]:
            return (
                f"A column that the model lacks, such as {unused[0]}, may matter: try it in formula or pool."
            )
        return "Something that the records do not hold, such as gear or weather, may matter."
