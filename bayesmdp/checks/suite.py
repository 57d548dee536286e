"""All the checks that suit a fit, in one call."""

from concurrent.futures import Executor

from bayesmdp.checks.cross_validation import cross_validate
from bayesmdp.checks.forecasts import check_forecasts
from bayesmdp.checks.hidden_state import check_hidden_state, fit_without_hidden_state
from bayesmdp.checks.priors import check_prior_predictive, check_prior_sensitivity
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.modelling.chain_family import ChainFamily
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit


def check(
    fit: Fit, *, thorough: bool = False, seed: Seed = None, executor: Executor | None = None
) -> tuple[Check, ...]:
    """Check the forecasts, the sign of a hidden state and the weight of the priors.

    `thorough` adds what needs more fits or imagined data: the prior predictive check and cross-validation.
    """
    seeds = iter(child_seeds(seed, 6))
    is_chain = isinstance(fit.family, ChainFamily)
    checks = [_sampling(fit)]
    if is_chain:
        checks += [*check_forecasts(fit, seed=next(seeds)), check_hidden_state(fit, seed=next(seeds))]
    checks.append(check_prior_sensitivity(fit, seed=next(seeds)))
    checks += fit.family.checks(fit, thorough=thorough, seed=next(seeds), executor=executor)
    if thorough:
        checks.append(check_prior_predictive(fit.family, fit.records, seed=next(seeds)))
    if thorough and is_chain:
        checks.append(_held_out(fit, next(seeds), executor))
    return tuple(checks)


def _sampling(fit: Fit) -> Check:
    found = fit.diagnosis
    verdict = (
        f"{counted(fit.n_draws, 'draw')} had {counted(found['divergences'], 'divergence')}, R-hat of at most "
        f"{found['r_hat']:.3f}, and at least {found['ess']:,.0f} effective draws."
    )
    if len(fit.peaks) == 1:
        return Check("sampling", True, verdict)
    import pandas as pd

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
        result = cross_validate(
            {name: fit, plain: fit_without_hidden_state(fit, seed)}, seed=seed, executor=executor
        )
    except (InputError, SamplingError) as error:
        return Check("cross-validation", False, f"It could not be done. {error}")
    passed = result.table.index[0] == name
    held_out = "trips" if result.left_out == "trips" else "later records"
    verdict = (
        f"The model forecasts held-out {held_out} {'better' if passed else 'worse'} than one with {plain}."
    )
    return Check("cross-validation", passed, verdict, result.table)
