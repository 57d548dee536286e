"""The whole flow in one call: read, fit, check, plan, compare and conclude."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

from bayesmdp.advice.backtest import Backtest, run_backtest
from bayesmdp.advice.guidance import check_horizon, recommend
from bayesmdp.advice.later_trips import split
from bayesmdp.checks import hidden_state
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.modelling.family import SAMPLER_SETTINGS, Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.own_task import OwnTask
from bayesmdp.policies.policy import Policy
from bayesmdp.records.records import Records
from bayesmdp.study import own_fit
from bayesmdp.study.analysis import Analysis
from bayesmdp.study.study_file import Study, as_study

type Model = Family | Study | PathLike | None


def analyze(
    records: Any,
    *,
    model: Model = None,
    problem: Callable[[dict[str, Any]], Any] | None = None,
    switch_cost: float | None = None,
    effort_cost: float | None = None,
    horizon: int | None = None,
    discount: float | None = None,
    date: Any = None,
    columns: Mapping[str, str] | None = None,
    policies: Mapping[str, Policy | str] | None = None,
    sampler: Mapping[str, Any] | None = None,
    thorough: bool = False,
    seed: Seed = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Analysis:
    """Fit the model that the records need, check it, plan for its posterior, and compare policies.

    Args:
        records: A file, a DataFrame, `Records`, or the list of one stock's tables. Or, with `problem`, your own
            `pm.Model` or ArviZ's tree of its draws. Or a `Fit`, which is then not sampled again.
        model: A family such as `Lake()`, its name, or a study file. By default a stock for one row a year, a run
            for one site, and otherwise a lake. The options that it leaves open are chosen by their forecasts.
        problem: A function from one draw, as a dict by variable name, to that draw's MDP or POMDP.
        switch_cost: For a lake: what a move costs, in fish. By default 0.25, which the conclusion owns up to.
        effort_cost: For a run: what a step of fishing costs, in fish. By default half the mean catch.
        horizon: The steps to plan for, up to 10,000. By default 100, a typical season's days, or a stock's 20 years.
        discount: The weight of the next step's reward. By default 1, or a stock's own.
        date: For dated records: the first planned day, such as "2020-04-01". By default the next season's start.
        columns: Where a column has another name, such as `{"catch": "chinook"}`.
        policies: Your own by name, to compare with the usual ones.
        sampler: For the fit, such as `{"draws": 2000}`.
        thorough: Add the checks that need more fits, and the value of more records.
        seed: The same seed gives the same analysis. By default a fresh one, or a fit's own.
        executor: Where to run rival models, scenarios, the backtest and each draw's own solve. By default here.
        settings: The other fields of `LakeDecision`, `RunDecision` or `StockDecision`, such as `open_days`, `start`
            or `lag`.

    Returns:
        The analysis, with its `standing`, `conclusion` and `policy`.

    Raises:
        SamplingError: If the fit cannot be trusted. There is then no recommendation.

    Examples:
        >>> records = bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, seed=1)
        >>> bm.analyze(records, switch_cost=0.2, seed=1).standing
        'sound'
    """
    settings |= _given(
        switch_cost=switch_cost, effort_cost=effort_cost, horizon=horizon, discount=discount, date=date
    )
    family, study = _stated(model, columns=columns, sampler=sampler, decision=settings, policies=policies)
    check_horizon(study.decision)
    if unknown := sorted(study.sampler.keys() - set(SAMPLER_SETTINGS)):
        raise InputError(f"The sampler has no setting {unknown[0]!r}. It has {', '.join(SAMPLER_SETTINGS)}.")
    seed = study.seed if seed is None else seed
    seed = records.seed if seed is None and isinstance(records, Fit) else stated_seed(seed)
    if isinstance(records, Fit):
        fit = records
    elif own_fit.is_pymc_model(records) or own_fit.is_posterior(records):
        if problem is None:
            raise InputError("Your own model needs problem=, a function from one draw to its MDP or POMDP.")
        OwnTask(None, problem).decision_type.from_settings(study.decision)
        fit = own_fit.fit(records, seed=seed, **study.sampler)
    else:
        fit = _fitted(*_read(records, family, study, is_own_task=problem is not None), study, seed, executor)
    if problem is not None:
        fit = replace(fit, own_task=OwnTask(fit.family, problem), settings={})
    guidance = recommend(
        fit, policies=study.policies, thorough=thorough, seed=seed, executor=executor, **study.decision
    )
    return Analysis.of(guidance, thorough=thorough, seed=seed, executor=executor)


def analyze_each(
    sources: Iterable[Any], *, executor: Executor | None = None, **arguments: Any
) -> list[Analysis | InputError | SamplingError]:
    """`analyze` for each of many files.

    Args:
        sources: Anything that `analyze` takes as its records.
        executor: Where to run the analyses. By default here, one after another.
        arguments: The other arguments of `analyze`.

    Returns:
        An analysis for each source. One that fails gives its error in its place.
    """
    sources = list(sources)
    if len(sources) == 1:
        return [_analysis_or_error(sources[0], executor=executor, **arguments)]
    if executor is not None:
        # Workers need not see the caller's disk, so the study and the records are read here.
        if not isinstance(arguments.get("model"), Family):
            arguments["model"] = as_study(arguments.get("model"))
        sources = [_records_or_error(source, **arguments) for source in sources]
    return run_jobs(partial(_analysis_or_error, **arguments), sources, executor=executor, label="Analysing")


def backtest(
    records: Any,
    *,
    train: Any = None,
    switch_cost: float | None = None,
    effort_cost: float | None = None,
    model: Model = None,
    columns: Mapping[str, str] | None = None,
    policies: Mapping[str, Policy | str] | None = None,
    seed: Seed = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Backtest:
    """Choose and fit a model on earlier trips, and follow each of its policies through the later ones.

    A return is replayed only where every site was recorded in every recorded step. Elsewhere there are only
    the held-out scores of the forecasts.

    Args:
        records: A file, a DataFrame or `Records`.
        train: What to fit: a number of trips, a share of them, their names, the name of the last one, or the
            date on which the later records begin. By default the first 60% of the trips.
        switch_cost: As for `analyze`.
        effort_cost: As for `analyze`.
        model: As for `analyze`.
        columns: As for `analyze`.
        policies: Your own by name, to replay with the usual ones.
        seed: By default a fresh one.
        executor: Where to run the rival models and the plans. By default here.
        settings: Others, as for `analyze`. The days and efforts are those of the later trips.

    Returns:
        What each policy really `earned`, beside what was `promised`, in `table` and trip by trip in `trips`.

    Examples:
        >>> records = bm.Run().simulate(rate=[1, 8], trips=8, steps=60, seed=1)
        >>> bm.backtest(records, train=5, effort_cost=4, seed=1).gain > 0
        True
    """
    settings |= _given(switch_cost=switch_cost, effort_cost=effort_cost)
    family, study = _stated(model, columns=columns, decision=settings, policies=policies)
    records, family = _read(records, family, study)
    records.check_outliers()
    seed = stated_seed(study.seed if seed is None else seed)
    return run_backtest(
        family, *split(records, train), study.decision, seed=seed, policies=study.policies, executor=executor
    )


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _stated(model: Model, **tables: Mapping[str, Any] | None) -> tuple[Family | None, Study]:
    family, study = (model, Study()) if isinstance(model, Family) else (None, as_study(model))
    return family, study.updated(**{name: table or {} for name, table in tables.items()})


def _read(
    source: Any, family: Family | None, study: Study, is_own_task: bool = False
) -> tuple[Records, Family]:
    """The records and their family. What would stop the plan is refused now, before the wait for a fit."""
    records = study.read(source, family)
    family = family or study.family_for(records)
    if not is_own_task:
        family.decision_type.from_settings(study.decision)
        family.task.check_plannable(records)
    return records, family


def _fitted(records: Records, family: Family, study: Study, seed: int, executor: Executor | None) -> Fit:
    rivals = family.rivals(records, seed=seed, executor=executor)
    chosen = family if rivals is None else rivals.fits[rivals.chosen].family
    try:
        fit = chosen.fit_for_advice(records, seed=seed, executor=executor, **study.sampler)
    except SamplingError as error:
        fit = hidden_state.plain_fit_instead(error, chosen.settled(records), records, seed)
        return replace(fit, asked=family)
    return fit if rivals is None else replace(fit, asked=family, rivals=rivals)


def _analysis_or_error(source: Any, **arguments: Any) -> Analysis | InputError | SamplingError:
    try:
        return source if isinstance(source, InputError) else analyze(source, **arguments)
    except (InputError, SamplingError) as error:
        return error


def _records_or_error(source: Any, model: Model, columns: Any = None, **_: Any) -> Any:
    family, study = _stated(model, columns=columns)
    try:
        return study.read(source, family)
    except InputError as error:
        return error
