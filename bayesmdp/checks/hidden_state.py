"""Whether the records show a hidden state at all.

An interval for the difference between two ordered rates never holds zero, so it cannot answer that. The fit is
compared with one whose catches ignore the hidden state.
"""

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws, chain_family, log_mean
from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import SamplingError
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records

NAME = "hidden state"
# Records with no hidden state gain this many log units about once in a hundred times.
_CLEAR_GAIN = 2.5


def shows_hidden_state(fit: Fit) -> bool:
    """False if the fit's own checks found no sign of one."""
    return all(check.passed for check in fit.checks if check.name == NAME)


def plain_fit_instead(error: SamplingError, family: Family, records: Records, seed: int) -> Fit:
    """The fit with no hidden state, if having none is why the sampler failed. Otherwise raise `error`."""
    if not isinstance(family, ChainFamily) or error.posterior is None:
        raise error
    failed = Fit.from_posterior(error.posterior, family, records, seed)
    if check_hidden_state(failed, seed=seed).passed:
        raise error
    return family.without_hidden_state().fit(records, seed=seed, search=False)


def fit_without_hidden_state(fit: Fit, seed: Seed) -> Fit:
    return chain_family(fit).without_hidden_state().fit(fit.records, seed=seed, chains=2, search=False)


def check_hidden_state(fit: Fit, *, seed: Seed = None) -> Check:
    """Compare the one-step-ahead forecasts of `fit` with those of the same model with no hidden state."""
    gains = _step_scores(fit) - _step_scores(fit_without_hidden_state(fit, seed))
    gain, error = gains.sum(), np.sqrt(len(gains) * gains.var())
    passed, name = bool(gain > max(_CLEAR_GAIN, error)), chain_family(fit).hidden_name
    verdict = (
        f"The records show {name}: allowing for it improves the forecasts by {gain:,.0f} log units."
        if passed
        else f"The records show no sign of {name}: a model without it forecasts the catches about as well."
    )
    return Check(NAME, passed, verdict, pd.DataFrame({"gain": gain, "error": error}, index=["log score"]))


def _step_scores(fit: Fit) -> Floats:
    """Each step's log score, less the optimism of having been fitted to it (Watanabe's criterion)."""
    scores = chain_family(fit).log_forecast(fit.parameters(affordable_draws(fit.records)), fit.records)
    return log_mean(scores) - scores.var(axis=0, ddof=1)
