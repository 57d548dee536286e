"""Each choice, forecast from the casts before it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.choices.batches import Batches
from bayesmdp.modelling.fit import Parameters
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.policies.actor import drawn
from bayesmdp.records.records import Records


class ChoiceForecaster(Forecaster):
    """What is forecast is the number of the site. A trip's first choice is not."""

    observed_name, has_usual_checks = "choice", False

    def observed(self, records: Records) -> pd.DataFrame:
        casts = self.family.casts(records)
        return records.usable.iloc[casts.choices].assign(choice=casts.column("site"))

    def chances(self, parameters: Parameters, records: Records) -> Iterator[Floats]:
        """`[choice, site]` for one draw after another."""
        casts = self.family.casts(records)
        if self.family.is_own:
            from bayesmdp.families.choices.own_rule import own_log_chances

            return map(np.exp, own_log_chances(self.family.rule, casts, parameters))
        return map(Batches.of(casts).chances, self.family.settled_rule.mechanisms(parameters, casts))

    def log_forecast(self, parameters: Parameters, records: Records) -> Floats:
        chosen = self.family.casts(records).column("site")
        with np.errstate(divide="ignore"):
            return np.log([one[np.arange(len(chosen)), chosen] for one in self.chances(parameters, records)])

    def draw_forecast(self, parameters: Parameters, records: Records, seed: Seed = None) -> Floats:
        rng = generator(seed)
        return np.array(
            [drawn(one, rng.random(len(one))) for one in self.chances(parameters, records)], float
        )

    def mean_forecast(self, parameters: Parameters, records: Records) -> Floats:
        return np.array([one @ np.arange(one.shape[1]) for one in self.chances(parameters, records)])

    def log_forecast_by_trip(self, parameters: Parameters, records: Records, scored: Bools) -> Floats:
        """`[draw, trip]`: the sums of `log_forecast` over the `scored` choices, up to the last trip with any."""
        casts = self.family.casts(records)
        if self.family.is_own:
            trips = casts.column("trip")[scored]
            return np.array(
                [np.bincount(trips, one[scored]) for one in self.log_forecast(parameters, records)]
            )
        mechanisms = self.family.settled_rule.mechanisms(parameters, casts)
        return np.array(list(map(Batches.of(casts, scored).by_trip, mechanisms)))
