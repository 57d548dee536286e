"""A stock's own checks: runs in the residuals, the weight of the priors, the retrospective and the hindcast."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted, in_words
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.seeds import Seed
from bayesmdp.families.stock.estimation import scenario_fits, series_of, stock_of
from bayesmdp.families.stock.retrospectives import Retrospective, most_peels, retrospective
from bayesmdp.families.stock.status import residuals
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit

RETROSPECTIVE, HINDCAST = "retrospective", "hindcast"
_LEAST_P = 0.05
_MOST_SHIFT = 0.2
_MOST_RHO = 0.2
_PEELS, _FEWEST_FORECASTS, _YEARS_KEPT = 5, 3, 20
# About the least work with which the shorter fits meet the sampler's limits.
_QUICK = {"chains": 2, "draws": 1400}
ANSWERS = {"msy": "MSY", "b_bmsy": "B/Bmsy", "f_fmsy": "F/Fmsy"}
# A normal's mean, less and plus one standard deviation.
_ONE_SD = np.array([0.1587, 0.8413])


def stock_checks(fit: Fit, thorough: bool, seed: Seed, executor: Executor | None) -> list[Check]:
    if not series_of(fit).names:
        verdict = "There is no index, so the prior for depletion decides the status, and with it the advice."
        return [replace(check_answer(fit), passed=False, verdict=verdict)]
    return [check_indices(fit), check_answer(fit), *check_shorter_fits(fit, thorough, seed, executor)]


def check_indices(fit: Fit) -> Check:
    """The runs test of each index's residuals. The indices share a 5% chance of a false alarm."""
    rows = {}
    for name, column in residuals(fit).items():
        if len(own := column.dropna().to_numpy()):
            rows[name] = len(own), np.sqrt(np.mean(own**2)), *runs_test(own)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["years", "log_error", "runs", "p"])
    strays = list(table.index[table["p"] < _LEAST_P / len(table)])
    verdict = (
        f"The residuals of {in_words(strays, most=4)} fail the runs test: indices may conflict, or catchability "
        "may have changed. Try leaving one out, or splitting it in two."
        if strays
        else "The residuals of each index pass the runs test."
    )
    return Check("index fit", not strays, verdict, table)


def runs_test(errors: Floats) -> tuple[int, float]:
    """The number of runs of one sign, and the exact chance of so few if the signs came in any order."""
    signs = errors > 0
    runs, above, below = 1 + int((signs[1:] != signs[:-1]).sum()), int(signs.sum()), int((~signs).sum())
    if not above or not below:
        return runs, 0.5 ** (len(signs) - 1)
    orders = sum(
        math.comb(first - 1, (count - 1) // 2) * math.comb(second - 1, count // 2 - 1)
        for count in range(2, runs + 1)
        for first, second in ((above, below), (below, above))
    )
    return runs, orders / math.comb(len(signs), above)


def check_answer(fit: Fit) -> Check:
    """Find whether a prior decides MSY or the status.

    The table holds how far the log of each would move, if a prior's log moved up by its standard deviation.
    """
    parts = zip(stock_of(fit).weights, scenario_fits(fit).values(), strict=True)
    table = pd.concat([weight * _shifts(part) for weight, part in parts]).groupby(level=0, sort=False).sum()
    decided = table.abs() > _MOST_SHIFT
    if not decided.any(axis=None):
        verdict = f"A shift in any one prior moves MSY and the status by under {_MOST_SHIFT:.0%}."
        return Check("weight of the priors", True, verdict, table)
    verdict = (
        f"The prior decides much of the answer: {in_words([ANSWERS[k] for k in table.columns[decided.any()]])} "
        f"would move by up to {np.expm1(table.abs().max(axis=None)):.0%} if the prior for "
        f"{' or '.join(table.index[decided.any(axis=1)])} moved by its own standard deviation. "
        "Give priors that suit this stock."
    )
    return Check("weight of the priors", False, verdict, table)


def _shifts(fit: Fit) -> pd.DataFrame:
    drawn, priors, rows = fit.scalars(), fit.family.priors, {}
    answers = {name: np.log(drawn[name]) for name in ANSWERS if drawn[name].all()}
    for name, draws in drawn.items():
        if prior := priors.get(name, priors.get(name.partition("[")[0])):
            spread = np.ptp(np.log(prior.quantile(_ONE_SD).clip(1e-300, 1e300))) / 2
            rows[name] = {key: np.cov(log, np.log(draws))[0, 1] / spread for key, log in answers.items()}
    return pd.DataFrame(rows).T


def check_shorter_fits(fit: Fit, thorough: bool, seed: Seed, executor: Executor | None) -> list[Check]:
    """The retrospective and the hindcast: of the weightiest scenario, or if `thorough` of them all."""
    name, part = ("", fit) if thorough else list(scenario_fits(fit).items())[stock_of(fit).weights.argmax()]
    peels = int(np.clip(most_peels(fit), 1, _PEELS))
    try:
        result = retrospective(part, peels, sampler={} if thorough else _QUICK, seed=seed, executor=executor)
    except (InputError, SamplingError) as error:
        return [Check(RETROSPECTIVE, False, f"The retrospective could not be done. {error}")]
    where = f' in the scenario "{name}"' if name else ""
    rho = result.rho["biomass"]
    passed = bool(abs(rho) <= _MOST_RHO)
    meaning = "hardly revise it" if passed else f"tend to revise it {'down' if rho > 0 else 'up'}"
    verdict = f"Mohn's rho for the biomass is {rho:z.2f} over {counted(peels, 'year')}{where}: later records {meaning}."
    paths = result.trajectories["biomass"].unstack("last_year").sort_index(axis=1, ascending=False)
    paths = paths.iloc[-_YEARS_KEPT - 1 : -1]
    paths = paths.where(paths.index.to_numpy()[:, None] <= paths.columns.to_numpy())
    table = paths.rename(columns="To {}".format).rename_axis(columns=None)
    if len(result.forecasts) < _FEWEST_FORECASTS:
        return [
            Check(
                RETROSPECTIVE,
                passed,
                f"{verdict} Those years have too few index values for a hindcast.",
                table,
            )
        ]
    return [Check(RETROSPECTIVE, passed, verdict, table), _hindcast(result)]


def _hindcast(result: Retrospective) -> Check:
    passed = result.mase <= 1
    verdict = (
        f"In a hindcast of {counted(len(result.forecasts), 'index value')}, the model forecasts "
        f"{'better' if passed else 'worse'} than the value before does (MASE {result.mase:.2f})."
    )
    return Check(HINDCAST, passed, verdict, result.forecasts.set_index("index"))
