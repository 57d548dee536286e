"""All that a lake and a run share in deciding: problems from parameters, rules and advice."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.calls import parsed_call
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.catches import replaying, seasons
from bayesmdp.families.catches.advisor import CatchAdvisor
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.design import rates
from bayesmdp.families.catches.prospects import CAUGHT_OR_NOT, Groups, Prospects, count_groups
from bayesmdp.families.catches.simulation import followed
from bayesmdp.modelling.advisor import Advisor
from bayesmdp.modelling.fit import Fit, Parameters
from bayesmdp.modelling.replay import Replay
from bayesmdp.modelling.task import Task
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import RandomPolicy
from bayesmdp.problems import POMDP, Ensemble
from bayesmdp.problems.restating import in_stages
from bayesmdp.records.records import Records

# The draws that decide a fit's groups of counts, so that all its ensembles observe the same ones.
_GROUPING_DRAWS, _GROUPING_STEPS = 8, 12
_USUAL_HORIZON = 100
# An ensemble holds about this many numbers at most: more for one stage, which is also much quicker to score.
_MOST_NUMBERS, _MOST_STAGED_NUMBERS, _FEWEST_DRAWS, _MOST_STAGES = 10_000_000, 4_000_000, 24, 2000


class CatchTask[D: CatchDecision](Task[D]):
    """A problem's state is `own * len(states) + hidden`, where `own` is what the angler knows, if anything."""

    rule_types: ClassVar[Mapping[str, Callable[..., Policy]]]

    @abstractmethod
    def first_stage(
        self, initial: Floats, transition: Floats, groups: Groups, decision: D, **named: Any
    ) -> Ensemble:
        """The problems' moves and names, for the hidden `initial[s]` and `transition[draw, s, s']`."""

    @abstractmethod
    def step_tables(
        self, transition: Floats, prospects: Prospects, decision: D, is_open: bool
    ) -> dict[str, Any]:
        """What a step shows and pays, as fields of an ensemble."""

    @abstractmethod
    def usual_policy(self, problem: POMDP) -> Policy:
        """What simulated anglers follow by default."""

    @abstractmethod
    def own_state(self, site: int | None, decision: D) -> int:
        """`own` after fishing `site`, or at the start of a trip."""

    @abstractmethod
    def advice_sentence(self, belief: Mapping[str, float], own: int, action: int) -> str:
        """The `belief` about the hidden state, and the next action, in plain words."""

    @abstractmethod
    def action_costs(self, decision: D) -> Floats:
        """`[previous action, action]`, in an open step."""

    def settled_decision(self, decision: D, records: Records | None) -> Any:
        family, is_dated = self.family, records is not None and "date" in records.table
        daily = decision.daily
        if daily is None:
            daily = (
                seasons.is_daily(records)
                if records and is_dated
                else bool(decision.date or decision.open_dates)
            )
        date, horizon = decision.date or next(iter(decision.open_dates), None), decision.horizon
        horizon = horizon or min(decision.listed_steps, default=None)
        if decision.open_dates and not horizon:
            horizon = max((pd.Timestamp(decision.open_dates[-1]) - pd.Timestamp(date)).days, 0) + 1
        if records and is_dated and (daily or family.season):
            first, days = seasons.typical_season(records)
            if date and days and daily:  # A plan from within the season ends with it.
                gone = round((pd.Timestamp(date) - first).days % 365.25)
                days -= gone * (gone < days - 7)
            date, horizon = date or first, horizon or (days if daily else None)
        if (short := min(decision.listed_steps, default=np.inf)) < (horizon := horizon or _USUAL_HORIZON):
            raise InputError(
                f"A setting is given for {short:,} steps, but the horizon is {horizon:,}. Give one for each."
            )
        has_covariates = family.formula or family.pool
        decision = dataclasses.replace(
            decision,
            horizon=horizon,
            date=date,
            daily=daily,
            effort=decision.effort or family.typical_effort,
            covariates=decision.covariates or ({} if has_covariates else None),
            catch_groups=decision.catch_groups
            or (6 if family.season or family.moving_part == "drift" else 4),
        )
        if not decision.is_open.any():
            raise InputError(
                f"None of open_days lies within the {horizon:,} planned steps. Check date and horizon."
            )
        return decision

    def has_seasons(self, decision: D) -> bool:
        """Whether open steps differ from one another."""
        by_step = any(
            isinstance(one, list) for one in (decision.effort, *(decision.covariates or {}).values())
        )
        return by_step or bool(self.family.season and decision.daily)

    def changes(self, decision: D) -> bool:
        """Whether the problems have stages."""
        return self.has_seasons(decision) or not decision.is_open.all()

    def draws_for(self, fit: Fit, decision: D) -> int:
        if not self.changes(decision):
            return self.ensemble_draws
        size = decision.horizon * self.size * 6
        return min(self.ensemble_draws, max(_MOST_STAGED_NUMBERS // size, _FEWEST_DRAWS))

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of states times the number of actions."""

    @property
    def ensemble_draws(self) -> int:  # type: ignore[override]
        return int(np.clip(_MOST_NUMBERS // (self.size * len(self.family.states)), 20, 1000))

    def arrivals(self, parameters: Parameters, decision: D) -> Floats:
        """`[draw, step and site, s]`: the fish expected to arrive. Steps that are all alike count as one."""
        family, steps = self.family, decision.horizon if self.changes(decision) else 1
        if steps > _MOST_STAGES:
            raise InputError(
                f"Steps that differ, as in a season, are planned for at most {_MOST_STAGES:,}, not {steps:,}."
            )
        rows, n_sites = family.covariates.stated(decision.covariates or {}, steps), len(family.site_names)
        if (dates := decision.dates) is not None:
            rows["date"] = dates[:steps]
        effort = np.array(decision.effort or family.typical_effort or 1.0, ndmin=1)[:steps]
        effort = effort.reshape(len(effort), -1)
        if effort.shape[1] not in (1, n_sites):
            raise InputError(
                f"effort has {effort.shape[1]} numbers for a step, but there are {n_sites} sites."
            )
        site, effort = np.tile(np.arange(n_sites), steps), np.broadcast_to(effort, (steps, n_sites)).ravel()
        rows = rows.loc[rows.index.repeat(n_sites)].reset_index(drop=True)
        cases, case = family.cases(
            site, rows.assign(site=pd.Categorical.from_codes(site, family.site_names), effort=effort)
        )
        return rates(parameters, family.hidden_states, cases)[:, case] * family.exposure(effort)[:, None]

    def groups(self, parameters: Parameters, decision: D) -> Groups:
        if not self.family.counts:
            return CAUGHT_OR_NOT
        some = {name: values[:: -(-len(values) // _GROUPING_DRAWS)] for name, values in parameters.items()}
        arrivals, likely = self.arrivals(some, decision), self.family.hidden_states.process(some).initial
        by_step = arrivals.reshape(len(arrivals), -1, len(self.family.site_names), len(likely))
        arrivals = by_step[:, :: -(-by_step.shape[1] // _GROUPING_STEPS)].reshape(
            len(arrivals), -1, len(likely)
        )
        return count_groups(arrivals, some, decision.catch_groups, likely)

    def fit_groups(self, fit: Fit, decision: D) -> Groups:
        return self.groups(fit.parameters(_GROUPING_DRAWS), decision)

    def _problems(self, parameters: Parameters, decision: D, groups: Groups, scalars: Any = None) -> Ensemble:
        _, initial, transition = self.family.hidden_states.process(parameters)
        prospects, n_sites = (
            Prospects.of(self.arrivals(parameters, decision), parameters, groups),
            len(self.family.site_names),
        )
        first = self.first_stage(
            initial, transition, groups, decision, discount=decision.discount, parameters=scalars
        )

        def stage(step: int, is_open: bool) -> Ensemble:
            own = prospects.of_sites(slice(step * n_sites, (step + 1) * n_sites))
            return first.with_fields(**self.step_tables(transition, own, decision, is_open))

        if not self.changes(decision):
            return stage(0, True)
        closed = stage(0, False)
        return in_stages(
            [stage(step, True) if is_open else closed for step, is_open in enumerate(decision.is_open)]
        )

    def problems(self, parameters: Parameters, records: Records, decision: D) -> Ensemble:
        decision = self.settled_decision(decision, records)
        scalars = {name: values for name, values in parameters.items() if values.ndim == 1}
        return self._problems(parameters, decision, self.groups(parameters, decision), scalars)

    def ensemble(self, fit: Fit, parameters: Parameters, decision: D) -> Ensemble:
        return self._problems(parameters, decision, self.fit_groups(fit, decision), fit.scalars(parameters))

    def problem(self, parameters: Parameters, decision: D) -> Any:
        """The problem for one stated draw."""
        return self._problems(parameters, decision, self.groups(parameters, decision))[0]

    def simulated(
        self, parameters: Parameters, decision: D, policy: Any, size: tuple[int, int], seed: Seed
    ) -> Records:
        """The records of an angler who follows `policy` for `size` trips and steps."""
        if self.changes(decision):
            raise InputError("Steps that differ are simulated from a table of them. Give it as like=.")
        problem, arrivals = self.problem(parameters, decision), self.arrivals(parameters, decision)
        prospects = Prospects.of(arrivals, parameters, self.groups(parameters, decision))
        policy = self._named_rule(policy) if isinstance(policy, str) else policy
        policy = self.usual_policy(problem) if policy is None else policy
        return followed(policy, problem, prospects, parameters, decision.effort, size, generator(seed))

    def rule(self, text: str, fit: Fit, decision: D) -> Policy:
        return self._named_rule(text)

    def _named_rule(self, text: str) -> Policy:
        kinds = {**self.rule_types, "Random": RandomPolicy}
        name, values, named = parsed_call(text, "Threshold(0.3)")
        if (kind := kinds.get(name.capitalize())) is None:
            raise InputError(f"A {self.family.name} has no rule {name!r}. It has {', '.join(kinds)}.")
        try:
            return kind(*values, **named)
        except TypeError as error:
            raise InputError(f"{text!r} does not give the rule what it needs: {error}.") from None

    def advisor(self, fit: Fit, policy: Policy, decision: D) -> Advisor:
        return CatchAdvisor(self, fit, policy, decision)

    def cautions(self, records: Records, decision: D) -> list[str]:
        if "date" not in records.table or (dates := decision.dates) is None:
            return []
        if not (bare := decision.is_open & ~seasons.covered(records, dates)).any():
            return []
        span = (
            seasons.spans_in_words(dates, ~seasons.covered(records, dates), most=3)
            if decision.daily
            else f"on {decision.date}"
        )
        steps = f"{bare.sum():,} of its {decision.step_name}s"
        return [f"No year has records {span}, so the plan's figures for {steps} are a guess."]

    def why_not_replayed(self, records: Records, decision: D) -> str | None:
        return replaying.obstacle(records, len(self.family.site_names))

    def replay(self, fit: Fit, trip: Records, settings: Mapping[str, Any]) -> Replay:
        return replaying.replay(self, fit, trip, settings)

    def step_catches(self, records: Records, decision: D) -> tuple[Floats, Ints]:
        """Each usable row's catch as if at the planned effort, and its site."""
        rows = records.usable
        catch = rows["catch"].to_numpy()
        if self.family.counts and "effort" in rows and decision.effort:
            catch = catch * np.mean(decision.effort) / rows["effort"].mean()
        return catch, self.family.site_of(rows["site"])

    def ranked_sites(self, fit: Fit) -> list[int]:
        """From the best, by the model and then by the records, so that no name decides."""
        rows, count = fit.records.usable, len(self.family.site_names)
        site = self.family.site_of(rows["site"])
        effort = np.bincount(site, rows.get("effort"), count)
        _, initial, transition = self.family.hidden_states.process(parameters := fit.parameters(200))
        cases = self.family.cases(
            np.arange(count), pd.DataFrame({"site": pd.Categorical(self.family.site_names)})
        )
        settled = initial @ np.linalg.matrix_power(transition, _USUAL_HORIZON // 2)
        mean = np.einsum("dcs,ds->c", rates(parameters, self.family.hidden_states, cases[0]), settled)[
            cases[1]
        ]
        recorded = np.bincount(site, rows["catch"], count) / np.maximum(effort, 1e-300)
        return np.lexsort([-effort, -recorded, -np.round(mean / mean.max(), 9)]).tolist()
