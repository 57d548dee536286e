"""Whether the records show a hidden state at all.

An interval for the difference between two ordered rates never holds zero, so it cannot answer that. The fit is
compared with the best model that has none.
"""

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws, forecaster_of, log_mean, with_affordable_records
from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import SamplingError
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

NAME = "hidden state"
# Records with no hidden state gain this many log units about once in a hundred times.
_CLEAR_GAIN = 2.5


def is_clear(gain: float, error: float) -> bool:
    """Whether a gain in log score, with this standard error, is more than luck."""
    return bool(gain > max(_CLEAR_GAIN, error))


def lacks_hidden_state(fit: Fit) -> bool:
    """Whether a family that could have a hidden state was fitted without one."""
    return isinstance(fit.family, ChainFamily) and not fit.family.has_hidden_state


def plain_fit_instead(error: SamplingError, family: Family, records: Records, seed: int) -> Fit:
    """The fit with no hidden state, if having none is why the sampler failed. Otherwise raise `error`."""
    if not isinstance(family, ChainFamily) or not family.has_hidden_state or error.posterior is None:
        raise error
    if check_hidden_state(Fit.from_posterior(error.posterior, family, records, seed), seed=seed).passed:
        raise error
    return family.without_hidden_state().fit(records, seed=seed, search=False)


def check_hidden_state(fit: Fit, *, seed: int) -> Check:
    """It fails if the model has a hidden state that the records do not show."""
    name = fit.family.hidden_name
    none = f"The records show no sign of {name}: a model without it forecasts the catches about as well."
    if fit.rivals is not None and (table := fit.rivals.table)["hidden"].nunique() == 2:
        best = table.groupby("hidden")["score"].idxmax()
        other = table.loc[best[not fit.family.has_hidden_state]]
        gain, error = other["shortfall"] * (1 if fit.family.has_hidden_state else -1), other["error"]
    elif fit.family.has_hidden_state:
        plain = fit.family.best_without_hidden_state(fit.records, seed)
        gains = _step_scores(fit) - _step_scores(plain)
        gain, error = gains.sum(), np.sqrt(len(gains) * gains.var())
    else:
        asked = fit.asked is None or not fit.asked.has_hidden_state
        return Check(NAME, True, f"The model leaves out {name}, as was asked." if asked else none)
    figures = pd.DataFrame({"gain": gain, "error": error}, index=["log score"])
    if not fit.family.has_hidden_state:
        return Check(NAME, True, none, figures)
    passed = is_clear(gain, error)
    shown = f"The records show {name}: allowing for it improves the forecasts by {gain:,.0f} log units."
    if is_clear(-gain, error):
        none = f"A model without {name}, but with other effects, forecasts better by {-gain:,.0f} log units."
    return Check(NAME, passed, shown if passed else none, figures)


def _step_scores(fit: Fit) -> Floats:
    """Each step's log score, less the optimism of having been fitted to it (Watanabe's criterion)."""
    records = with_affordable_records(fit).records
    scores = forecaster_of(fit).log_forecast(fit.parameters(affordable_draws(records)), records)
    return log_mean(scores) - scores.var(axis=0, ddof=1)
