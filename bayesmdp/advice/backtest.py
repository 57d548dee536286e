"""Advice tried on trips that its fit never saw."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.advice.later_trips import split
from bayesmdp.advice.recommendation import best_candidate, made_again
from bayesmdp.checks.steps import affordable_draws, forecaster_of, log_mean
from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed, counted, in_words
from bayesmdp.core.errors import InputError, SamplingError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.words import rough
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.recommendation import Recommendation
from bayesmdp.modelling.replay import Replay
from bayesmdp.policies.agent import Agent
from bayesmdp.policies.policy import Policy
from bayesmdp.records.records import Records

HINDSIGHT = "best in hindsight"
# With fewer trips than this, errors come from parts of each.
_LEAST_BLOCKS = 8
_SIMULATED_TRIPS = 400
_MOST_PLANS, _LEAST_ROWS = 4, 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backtest(Displayed):
    """What each policy really earned on later trips, beside what a fit of the earlier ones promised.

    Attributes:
        table: A row for each policy, and one for the best in hindsight: what it `earned` and was `promised` on a
            mean trip, and its `gain` over the first row with that figure's standard `error`. It has no rows where
            the records allow no replay.
        trips: `earned` and `promised` by policy and trip, with the 90% interval for that one trip's return.
        recommended: The policy that the earlier trips recommend, if any was replayed.
        forecasts: For each model of the earlier trips, its `log_score` on the later ones, for one step.
        fit: The model that the earlier trips chose, fitted to them alone.
        later: The names of the later trips.
        why_not: Why there is no replay, if there is none.
    """

    table: pd.DataFrame
    trips: pd.DataFrame
    recommended: str | None
    forecasts: pd.DataFrame
    fit: Fit
    later: Sequence[str]
    why_not: str | None = None

    @property
    def gain(self) -> float:
        """What the recommended policy really gained over the baseline on a mean trip."""
        return float(self.table["gain"].get(self.recommended, np.nan))

    @property
    def contradicts(self) -> bool:
        """Whether that gain is two standard errors below zero."""
        return bool(self.gain < -2 * self.table["error"].get(self.recommended, np.nan))

    @property
    def paid(self) -> bool:
        """Whether it is a standard error above zero."""
        return bool(self.gain > self.table["error"].get(self.recommended, np.nan))

    @property
    def sentence(self) -> str:
        """The outcome in words."""
        if self.why_not:
            return f"No return is replayed. {self.why_not}"
        own, baseline, trips = (
            self.table.loc[self.recommended],
            self.table.index[0],
            self.trips.loc[self.recommended],
        )
        held = trips["earned"].between(trips["lower"], trips["upper"]).sum()
        against = (
            ""
            if self.recommended == baseline
            else f', against {rough(self.table["earned"][baseline])} for "{baseline}" (a gain of {rough(self.gain)}, '
            f"with a standard error of {rough(own['error'], 2)})"
        )
        return (
            f'Fitted to earlier records and replayed on {counted(len(trips), "later trip")}, "{self.recommended}" '
            f"really earned {rough(own['earned'])} a trip{against}. It had promised {rough(own['promised'])}, and its "
            f"90% intervals held {held} of the {len(trips)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints.

        Returns:
            The tables as plain values, and the `conclusion`.
        """
        return {
            "later": list(self.later),
            "recommended": self.recommended,
            "table": self.table.to_dict(orient="index"),
            "trips": self.trips.reset_index().to_dict(orient="records"),
            "forecasts": self.forecasts.to_dict(orient="index"),
            "conclusion": self.sentence,
        }

    def _blocks(self) -> Sequence[Block]:
        scores = f"Each model's log score for one step of the later trips ({in_words(self.later, most=6)}):"
        returns = [] if self.why_not else ["The return of a mean later trip:", self.table]
        by_trip = (
            [] if self.why_not else [f'"{self.recommended}", trip by trip:', self.trips.loc[self.recommended]]
        )
        return [scores, self.forecasts, *returns, *by_trip, self.sentence]


def run_backtest(
    family: Family,
    early: Records,
    later: Sequence[Records],
    settings: Mapping[str, Any],
    *,
    seed: int,
    policies: Mapping[str, Policy | str] | None = None,
    executor: Executor | None = None,
    advice: Recommendation | None = None,
) -> Backtest:
    """Choose and fit a model on `early` alone, and follow its policies through each of `later`.

    Given `advice`, only its kind of policy is followed, and only through the last few trips that need a plan each.
    """
    if family.forecaster is None:
        raise InputError(f"A backtest needs a model that forecasts its records, and {family.title} does not.")
    rivals = family.rivals(early, seed=seed, executor=executor)
    fits = {family.name: family.fit(early, seed=seed)} if rivals is None else rivals.fits
    fit = replace(fits[family.name if rivals is None else rivals.chosen], settings=settings)
    together = Records(pd.concat([trip.table for trip in later], ignore_index=True), early.source)
    scores = {name: _log_score(one, together) for name, one in fits.items()}
    forecasts = pd.DataFrame({"log_score": scores}).sort_values("log_score", ascending=False)
    names = [str(trip.table["trip"].iloc[0]) for trip in later]
    if why_not := fit.task.why_not_replayed(together, fit.decision()):
        table, trips = pd.DataFrame(columns=["earned", "promised", "gain", "error"]), pd.DataFrame()
        return Backtest(
            table=table,
            trips=trips,
            recommended=None,
            forecasts=forecasts,
            fit=fit,
            later=names,
            why_not=why_not,
        )

    alike: dict[str, dict[str, Replay]] = {}
    for name, trip in zip(names[::-1], later[::-1], strict=True):
        replay = fit.task.replay(fit, trip, settings)
        if advice and repr(replay.decision) not in alike and len(alike) == _MOST_PLANS:
            break
        alike.setdefault(repr(replay.decision), {})[name] = replay
    recommend = partial(made_again, advice) if advice else partial(best_candidate, policies=policies)
    work = partial(_replayed, fit, recommend, seed)
    parts = run_jobs(work, alike.values(), executor=executor, label="Replaying later trips")
    return _summed(
        parts, forecasts, fit, [name for name in names if any(name in one for one in alike.values())]
    )


def backtest_if_possible(
    fit: Fit, decision: Decision, advice: Recommendation, *, seed: int, executor: Executor | None
) -> Backtest | None:
    """The backtest of `analyze`, which is run only where it gives a return."""
    if fit.task.why_not_replayed(fit.records, decision) or len(fit.records.usable) < _LEAST_ROWS:
        return None
    # The cost that was assumed is the one that is tried, and the days and efforts are the recorded ones.
    settings = {
        **fit.settings,
        **({decision.cost: getattr(decision, decision.cost)} if decision.cost else {}),
    }
    try:
        early, later = split(fit.records)
        family = fit.asked or fit.family
        result = run_backtest(family, early, later, settings, seed=seed, executor=executor, advice=advice)
    except InputError, SamplingError:  # The earlier trips alone are too few to fit, or lack a site.
        return None
    return None if result.why_not else result


def _log_score(fit: Fit, later: Records) -> float:
    """Catches shift the weight between the draws as a trip goes on, so each trip is scored whole."""
    forecaster = forecaster_of(fit)
    scores = forecaster.log_forecast(fit.parameters(affordable_draws(later, 50)), later)
    trips = forecaster.observed(later)[["trip", "step"]].drop_duplicates()["trip"]
    return float(
        log_mean(np.add.reduceat(scores, np.flatnonzero(~trips.duplicated()), axis=1)).sum() / len(trips)
    )


def _replayed(
    fit: Fit, recommend: Callable[..., Recommendation], seed: int, replays: Mapping[str, Replay]
) -> tuple[pd.DataFrame, list[str]]:
    """For trips that share one plan: a row for each policy and trip, and the policy recommended for each trip."""
    decision = next(iter(replays.values())).decision
    recommendation = recommend(fit, decision, seed=seed)
    comparison, rows = recommendation.comparison, list[tuple[Any, ...]]()
    lowers, uppers = interval(comparison.trip_returns(_SIMULATED_TRIPS).to_numpy(), axis=1)
    problem = comparison.ensemble.mean()  # type: ignore[union-attr]
    for trip, replay in replays.items():
        for (name, policy), lower, upper in zip(comparison.policies.items(), lowers, uppers, strict=True):
            agent, actions = Agent(policy, problem, decision.horizon, seed=seed), []
            for observations in replay.observations:
                actions.append(agent.action)
                agent.update(int(observations[actions[-1]]))
            promise = comparison.scores[name].returns.mean(), lower, upper
            rows.append((name, trip, replay.earned(np.array(actions)), *promise))
        rows.append((HINDSIGHT, trip, replay.earned(replay.best_in_hindsight()), *[np.nan] * 3))
    table = pd.DataFrame(rows, columns=["policy", "trip", "rewards", "promised", "lower", "upper"])
    return table, [recommendation.name] * len(replays)


def _summed(
    parts: Sequence[tuple[pd.DataFrame, list[str]]], forecasts: pd.DataFrame, fit: Fit, later: list[str]
) -> Backtest:
    # Each trip has its own baseline, which goes by the first one's name.
    baseline = parts[0][0]["policy"].iloc[0]
    renamed = [{table["policy"].iloc[0]: baseline, baseline: table["policy"].iloc[0]} for table, _ in parts]
    rows = pd.concat(
        [table.replace({"policy": names}) for (table, _), names in zip(parts, renamed, strict=True)]
    )
    names = [name for name in rows["policy"].unique() if (rows["policy"] == name).sum() == len(later)]
    rows = rows.set_index(["policy", "trip"]).loc[[(name, trip) for name in names for trip in later]]
    pieces = -(-_LEAST_BLOCKS // len(later))

    def blocks(name: str) -> Floats:
        return np.array(
            [part.sum() for rewards in rows["rewards"][name] for part in np.array_split(rewards, pieces)]
        )

    trips = rows.drop(columns="rewards")
    trips.insert(0, "earned", rows["rewards"].map(np.sum))
    table = trips[["earned", "promised"]].groupby("policy", sort=False).mean()
    gains = np.array([blocks(name) - blocks(names[0]) for name in names])
    table["gain"] = gains.sum(axis=1) / len(later)
    table["error"] = np.sqrt(gains.shape[1] * gains.var(axis=1, ddof=1)) / len(later)
    chosen = [new.get(name, name) for (_, each), new in zip(parts, renamed, strict=True) for name in each]
    recommended = max(names[:-1], key=lambda name: (chosen.count(name), table["promised"][name]))
    return Backtest(
        table=table, trips=trips, recommended=recommended, forecasts=forecasts, fit=fit, later=later
    )
