"""A stock's own checks: the fit to each index, the weight of the priors, and the retrospective."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.retrospectives import most_peels, retrospective
from bayesmdp.families.stock.status import expected_indices, stock_of
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit

_LEAST_P = 0.01
_MOST_SHIFT = 0.2
_MOST_RHO = 0.2
_ANSWERS = {"msy": "MSY", "b_bmsy": "B/Bmsy", "f_fmsy": "F/Fmsy"}


def stock_checks(fit: Fit, thorough: bool, seed: Seed, executor: Executor | None) -> list[Check]:
    checks = [check_indices(fit, seed), check_answer(fit)]
    return [*checks, check_retrospective(fit, seed, executor)] if thorough else checks


def check_indices(fit: Fit, seed: Seed = None) -> Check:
    """Look for runs of years in which an index lies on one side of the fitted biomass.

    In the table, `p` is the chance that independent errors would be as autocorrelated as a draw's are.
    """
    series, rng, rows = stock_of(fit).series(fit.records), generator(seed), {}
    errors = np.log(series.index / expected_indices(fit))
    for column, name in enumerate(series.names):
        if (own := errors[:, series.seen[:, column], column]).shape[1] > 2:
            found, by_chance = _autocorrelation(own), _autocorrelation(rng.normal(size=own.shape))
            rows[name] = own.shape[1], np.sqrt(np.mean(own**2)), found.mean(), np.mean(by_chance >= found)
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["years", "log_error", "autocorrelation", "p"]
    )
    strays = list(table.index[table["p"] < _LEAST_P])
    verdict = (
        f"The errors of {in_words(strays)} run in streaks, so the intervals may be too narrow. The indices may "
        "conflict, or catchability may have changed: try leaving one out, or splitting it in two."
        if strays
        else "The errors in the indices look independent from year to year."
    )
    return Check("index fit", not strays, verdict, table)


def _autocorrelation(errors: Floats) -> Floats:
    return (errors[:, 1:] * errors[:, :-1]).sum(axis=1) / (errors**2).sum(axis=1)


def check_answer(fit: Fit) -> Check:
    """Find whether a prior decides MSY or the status.

    The table holds how far the log of each would move, if a prior's log moved up by its standard deviation.
    """
    drawn, rng, shifts = fit.parameters(), generator(0), {}
    answers = {name: np.log(drawn[name]) for name in _ANSWERS if drawn[name].all()}
    for name in ("r", "K", "initial_depletion", "shape"):
        if name in fit.family.priors:
            spread = np.log(fit.family.priors[name].draw(rng, 2000)).std()
            shifts[name] = {
                key: np.cov(log, np.log(drawn[name]))[0, 1] / spread for key, log in answers.items()
            }
    table = pd.DataFrame(shifts)
    decided = table.abs() > _MOST_SHIFT
    if not decided.any(axis=None):
        verdict = f"The records decide MSY and the status: a shift in any prior moves them by under {_MOST_SHIFT:.0%}."
        return Check("weight of the priors", True, verdict, table)
    verdict = (
        f"The prior decides much of the answer: {in_words([_ANSWERS[k] for k in table.index[decided.any(axis=1)]])} "
        f"would move by up to {np.expm1(table.abs().max(axis=None)):.0%} if the prior for "
        f"{' or '.join(table.columns[decided.any()])} moved by its own standard deviation. "
        "Give priors that suit this stock."
    )
    return Check("weight of the priors", False, verdict, table)


def check_retrospective(fit: Fit, seed: Seed, executor: Executor | None) -> Check:
    try:
        result = retrospective(fit, int(np.clip(most_peels(fit), 1, 5)), seed=seed, executor=executor)
    except (InputError, SamplingError) as error:
        return Check("retrospective", False, f"It could not be done. {error}")
    rho = result.rho["biomass"]
    passed = bool(abs(rho) <= _MOST_RHO)
    meaning = "hardly revise it" if passed else f"tend to revise it {'down' if rho > 0 else 'up'}"
    verdict = f"Mohn's rho for the biomass is {rho:.2f}: later records {meaning}."
    return Check("retrospective", passed, verdict, result.table)
