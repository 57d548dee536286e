"""All the checks that suit a fit, in one call."""

from concurrent.futures import Executor

import pandas as pd

from bayesmdp.checks.cross_validation import cross_validate
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.checks.hidden_state import check_hidden_state
from bayesmdp.checks.priors import check_prior_predictive, check_prior_sensitivity
from bayesmdp.checks.steps import with_affordable_records
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.own_model import OwnModel


def check(
    fit: Fit, *, thorough: bool = False, seed: Seed = None, executor: Executor | None = None
) -> tuple[Check, ...]:
    """Check the forecasts, the sign of a hidden state and the weight of the priors.

    Args:
        fit: Any fit. It gets the checks that its model allows.
        thorough: Add the prior predictive check and cross-validation, which need imagined records or more fits.
        seed: By default a fresh one.
        executor: Where to run the further fits. By default here.

    Returns:
        Checks, each with a `name`, whether it `passed`, a `verdict` in words, and the `table` behind it.

    Examples:
        >>> records = bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, seed=1)
        >>> all(check.passed for check in bm.check(bm.Lake().fit(records, seed=1), seed=1))
        True
    """
    family, seeds = fit.family, iter(child_seeds(seed, 6))
    is_chain, is_own = isinstance(family, ChainFamily), isinstance(family, OwnModel)
    checks = [_sampling(fit)]
    if family.forecaster is not None and family.forecaster.has_usual_checks:
        checks += check_forecasts(with_affordable_records(fit), seed=next(seeds))
    if is_chain:
        checks.append(check_hidden_state(fit, seed=next(seeds)))
    if not is_own or family.has_proper_prior:
        checks.append(check_prior_sensitivity(fit, seed=next(seeds)))
    checks += family.checks(fit, thorough=thorough, seed=next(seeds), executor=executor)
    if thorough and not is_own:
        checks.append(check_prior_predictive(family, fit.records, seed=next(seeds)))
    if thorough and is_chain and family.has_hidden_state:
        checks.append(_held_out(fit, next(seeds), executor))
    return tuple(checks)


def _sampling(fit: Fit) -> Check:
    found = fit.diagnosis
    divergences = "" if found["divergences"] is None else f"{counted(found['divergences'], 'divergence')}, "
    verdict = (
        f"{counted(fit.n_draws, 'draw')} had {divergences}R-hat of at most "
        f"{found['r_hat']:.3f}, and at least {found['ess']:,.0f} effective draws."
    )
    if len(fit.peaks) == 1:
        return Check("sampling", True, verdict)
    weights = ", ".join(f"{peak['weight']:.0%}" for peak in fit.peaks)
    table = pd.DataFrame(
        {f"peak {n}": {"weight": p["weight"], **p["means"]} for n, p in enumerate(fit.peaks, 1)}
    )
    return Check(
        "sampling", True, f"{verdict} The posterior has {len(fit.peaks)} peaks, weighted {weights}.", table
    )


def _held_out(fit: Fit, seed: int, executor: Executor | None) -> Check:
    name, plain = fit.family.name, "no hidden state"
    try:
        without = fit.family.best_without_hidden_state(fit.records, seed).family.fit(fit.records, seed=seed)
        result = cross_validate({name: fit, plain: without}, seed=seed, executor=executor)
    except (InputError, SamplingError) as error:
        return Check("cross-validation", False, f"It could not be done. {error}")
    passed = result.table.index[0] == name
    held_out = "trips" if result.left_out == "trips" else "later records"
    verdict = (
        f"The model forecasts held-out {held_out} {'better' if passed else 'worse'} than one with {plain}."
    )
    return Check("cross-validation", passed, verdict, result.table)
