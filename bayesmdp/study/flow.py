"""The whole flow in one call: read, fit, check, plan, compare and conclude."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, cast

from bayesmdp.advice.conclusion import Conclusion
from bayesmdp.advice.recommendation import recommend, tolerance
from bayesmdp.checks import hidden_state, priors
from bayesmdp.checks.suite import check
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import show
from bayesmdp.core.errors import ConvergenceWarning, InputError, SamplingError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.evaluation.information import Information, value_of_information
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import OPTIMAL, Recommendation
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble
from bayesmdp.study.analysis import Analysis
from bayesmdp.study.study_file import Study, as_study

_MORE_TRIPS = (1, 5, 25)


def analyze(
    records: Any,
    *,
    model: Family | Study | PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    policies: Mapping[str, Policy | str] | None = None,
    sampler: Mapping[str, Any] | None = None,
    thorough: bool = False,
    seed: Seed = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Analysis:
    """Fit a model to records, check it, plan for its posterior, and compare policies.

    Args:
        records: A file, a DataFrame or `Records`. Or a `Fit`, which is then not sampled again.
        model: A family such as `Lake()`, its name, or a study file. By default a stock for years with an index,
            a run for one site, and otherwise a lake.
        columns: Where a column has another name, such as `{"catch": "chinook"}`.
        policies: Your own, to compare with the usual ones.
        sampler: For `Family.fit`, such as `{"draws": 2000}`.
        thorough: Add the checks that need more fits, and the value of more records.
        seed: The same seed gives the same analysis. By default a fresh one, or a fit's own.
        executor: Where to solve each draw for itself, and to run the further fits of `thorough`.
        settings: The costs, `discount` and `horizon`, such as `switch_cost=0.25`.

    Raises:
        SamplingError: If the fit cannot be trusted. There is then no recommendation.
    """
    study = as_study(None if isinstance(model, Family) else model)
    study = study.updated(
        columns=columns or {}, sampler=sampler or {}, decision=settings, policies=policies or {}
    )
    seed = study.seed if seed is None else seed
    if isinstance(records, Fit):
        fit, seed = records, records.seed if seed is None else stated_seed(seed)
    else:
        seed = stated_seed(seed)
        fit = _fitted(records, model if isinstance(model, Family) else None, study, seed)
    if thorough or not fit.checks:
        fit = dataclasses.replace(fit, checks=check(fit, thorough=thorough, seed=seed, executor=executor))
    fit = dataclasses.replace(fit, settings={**fit.settings, **study.decision})
    return _decided(fit, study.policies, thorough, seed, executor)


def analyze_each(
    sources: Iterable[Any], *, executor: Executor | None = None, **arguments: Any
) -> list[Analysis | InputError | SamplingError]:
    """`analyze` for each of many files, here or on `executor`. A file that fails gives its error in its place."""
    sources = list(sources)
    if len(sources) == 1:
        return [_analysis_or_error(sources[0], executor=executor, **arguments)]
    if executor is not None:
        # Workers need not see the caller's disk, so the study and the records are read here.
        if not isinstance(arguments.get("model"), Family):
            arguments["model"] = as_study(arguments.get("model"))
        sources = [_records_or_error(source, **arguments) for source in sources]
    return run_jobs(partial(_analysis_or_error, **arguments), sources, executor=executor, label="Analysing")


def _analysis_or_error(source: Any, **arguments: Any) -> Analysis | InputError | SamplingError:
    try:
        return source if isinstance(source, InputError) else analyze(source, **arguments)
    except (InputError, SamplingError) as error:
        return error


def _records_or_error(source: Any, model: Family | Study, columns: Any = None, **_: Any) -> Any:
    family, study = (model, Study()) if isinstance(model, Family) else (None, model)
    try:
        return study.updated(columns=columns or {}).read(source, family)
    except InputError as error:
        return error


def _fitted(source: Any, family: Family | None, study: Study, seed: int) -> Fit:
    records = study.read(source, family)
    family = family or study.family_for(records)
    family.decision_type.from_settings(study.decision)  # A mistyped cost is refused before the wait.
    try:
        return family.fit_for_advice(records, seed=seed, **study.sampler)
    except SamplingError as error:
        return hidden_state.plain_fit_instead(error, family.settled(records), records, seed)


def _decided(
    fit: Fit, own_policies: Mapping[str, Any], thorough: bool, seed: int, executor: Executor | None
) -> Analysis:
    family, decision = fit.family, fit.decision()
    recommendation = recommend(fit, decision, seed=seed, policies=own_policies)
    comparison = recommendation.comparison
    in_words = {name: family.in_words(policy, fit, decision) for name, policy in comparison.policies.items()}
    descriptions = {name: words for name, words in in_words.items() if words}

    information = _information(
        comparison, recommendation, decision, None if thorough else family.information_draws, executor
    )
    further = {}
    if thorough:
        further["The value of knowing one parameter"] = information.by_parameter()
        further["The value of more trips"] = information.by_trips(_MORE_TRIPS)
    return Analysis(
        fit=fit,
        decision=decision,
        comparison=comparison,
        recommended=recommendation.name,
        in_words=descriptions,
        information=information,
        conclusion=tuple(Conclusion(fit, decision, recommendation, comparison, descriptions, information)),
        notes=tuple(_notes(fit, decision)),
        warnings=tuple(_warnings(fit)),
        further=further,
        seed=seed,
    )


def _information(
    comparison: Comparison,
    recommendation: Recommendation,
    decision: Decision,
    draws: int | None,
    executor: Executor | None,
) -> Information:
    ensemble, horizon = cast(Ensemble, comparison.ensemble)[:draws], decision.planning_horizon
    returns = (
        None if decision.plans_without_end else comparison.returns.sel(policy=OPTIMAL).to_numpy()[:draws]
    )
    # Whatever the solvers leave open is in the figure's own error.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return value_of_information(
            ensemble,
            horizon,
            policy=recommendation.policies[OPTIMAL],
            returns=returns,
            gap=recommendation.gap,
            tol=tolerance(ensemble, horizon),
            seed=comparison.seed,
            executor=executor,
        )


def _notes(fit: Fit, decision: Decision) -> Iterator[str]:
    yield from decision.assumptions(fit.records)
    if (earned := fit.family.recorded_reward(fit.records, decision)) is not None:
        yield f"The recorded behaviour earned {show(float(earned))} a step, after the same costs."


def _warnings(fit: Fit) -> Iterator[str]:
    yield from fit.records.warnings
    # The conclusion itself speaks of the hidden state, without which its parameters are bound to follow the prior.
    silent = {hidden_state.NAME, *([] if hidden_state.shows_hidden_state(fit) else [priors.SENSITIVITY])}
    yield from (one.verdict for one in fit.checks if not one.passed and one.name not in silent)
