"""Advice cast by cast, from a belief over both the posterior's draws and the hidden state."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmdp.advice.later_trips import SEASON_BREAK
from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import ConvergenceWarning, InputError, whole_number
from bayesmdp.families.catches.options import check_catches
from bayesmdp.modelling.advisor import Advice, Advisor
from bayesmdp.modelling.fit import Fit
from bayesmdp.planning.solve import solve
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.binding import bound_policy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.policies.rules import Calendar, ModelRule
from bayesmdp.problems import POMDP, Ensemble
from bayesmdp.records.records import Records

_MOST_DRAWS, _MOST_DRAWS_AND_STATES = 400, 2000
# A plan with no end looks this far ahead, unless it is discounted more.
_ENDLESS_DISCOUNT = 0.99
_YEAR = 366


class CatchAdvisor(Advisor):
    """Follows one trip. Each row counts with its own date, effort and covariates, whatever the plan assumed."""

    def __init__(self, task: Any, fit: Fit, policy: Policy, decision: Any) -> None:
        self._task, self._family, self._fit, self._rule = task, task.family, fit, policy
        draws = min(
            _MOST_DRAWS, task.draws_for(fit, decision), 20 + _MOST_DRAWS_AND_STATES // len(task.family.states)
        )
        self._parameters, self._first_step = fit.parameters(draws), 0
        self._adopt(policy, decision, task.ensemble(fit, self._parameters, decision))
        self._rows = pd.DataFrame({"step": [], "site": [], "catch": []})
        self._advice = self._advised(self._rows)

    @property
    def advice(self) -> Advice:
        return self._advice

    def update(self, **row: Any) -> Advice:
        """Take one more row. The site is the advised one unless given, and `catch=None` lets a step pass unseen.

        A row is the next step, unless its `step` (from 0) or `date` says otherwise.
        """
        sites, step = self._family.site_names, row.get("step")
        if (
            "site" not in row
        ):  # A catch against the advice to stay ashore needs no site where there is only one.
            row["site"] = sites[0] if len(sites) == 1 and pd.notna(row.get("catch")) else self._advice.action
        if row["site"] in self._actions[len(sites) :]:
            row = {"catch": None} | row | {"site": None}
        if "catch" not in row:
            raise InputError(
                "Give the catch, as in update(catch=0), or catch=None for a step that passed unseen."
            )
        unseen = pd.isna(row["catch"])
        cells = {name: [value] for name, value in row.items() if value is not None}
        table = self._family.read(cells | ({"catch": [0]} if unseen else {})).table
        table = table.assign(catch=np.nan, site=row["site"]) if unseen else table
        return self._extended(table, None if step is None else whole_number("step", step, least=0))

    def read(self, source: Any, columns: Mapping[str, str] | None = None, **reading: Any) -> Advice:
        """Take the rows of a file or DataFrame: those of its last trip, if it has several."""
        records = self._fit.read(source, columns, **reading)
        records.check_outliers()
        return self._extended(records.table[records.table["trip"] == records.table["trip"].iloc[-1]], None)

    def _adopt(self, policy: Policy, decision: Any, ensemble: Ensemble) -> None:
        self._decision, self._actions, self._n_states = (
            decision,
            list(map(str, ensemble.actions)),
            ensemble.n_states,
        )
        self._policy, self._groups = (
            bound_policy(policy, ensemble.mean()),
            self._task.fit_groups(self._fit, decision),
        )
        if isinstance(self._policy, BeliefPolicy) and self._policy.model.n_states % ensemble.n_states == 0:
            step = int(decision.is_open.argmax())
            self._membership = _nearest_copies(
                ensemble.at(step), self._policy.model.at(step), len(self._family.states)
            )
        elif not isinstance(self._policy, Controller):
            raise InputError("Advice needs a plan for this fit, a rule on its beliefs, or a Controller.")

    def _extended(self, table: pd.DataFrame, first_step: int | None) -> Advice:
        last, decision = self._rows.iloc[-1] if len(self._rows) else pd.Series({"step": -1}), self._decision
        if first_step is None:
            dated = (
                "date" in table
                and pd.notna(last.get("date"))
                and (decision.daily or "date" not in self._fit.records.table)
            )
            first_step = last["step"] + ((table["date"].iloc[0] - last["date"]).days if dated else 1)
        if first_step < last["step"]:
            raise InputError(
                "That row is earlier than the last one. Give rows in order, or start a new advisor."
            )
        table = table.assign(step=table["step"] + int(first_step)).drop(columns="trip")
        if "date" not in table and decision.date:
            known = (
                (last["date"], last["step"])
                if pd.notna(last.get("date"))
                else (pd.Timestamp(decision.date), 0)
            )
            table["date"] = known[0] + pd.to_timedelta((table["step"] - known[1]) * bool(decision.daily), "D")
        place = (table["step"] - self._first_step).clip(0, decision.horizon - 1).to_numpy()
        for name, value in {"effort": decision.effort, **(decision.covariates or {})}.items():
            if value is not None and name not in table:
                by_step = np.mean(value, axis=1) if np.ndim(value) == 2 else np.asarray(value)
                table[name] = by_step[place] if by_step.ndim else value
        rows = pd.concat([self._rows, table], ignore_index=True) if len(self._rows) else table
        self._advice, self._rows = self._advised(rows), rows
        return self._advice

    def _advised(self, rows: pd.DataFrame) -> Advice:
        family, records, site = self._family, Records.from_table(rows) if len(rows) else None, None
        _, initial, transition = family.hidden_states.process(self._parameters)
        joint, steps = np.tile(initial / len(transition), (len(transition), 1)), 0
        if records is not None:
            check_catches(records, family.name, family.counts)
            tracked = family.design(records).tracked(self._parameters)
            # Weights from a long log would settle on a single draw, so only a trip's worth of steps sets them.
            weights = softmax(tracked.log_predictive[:, -self._decision.horizon :].sum(axis=1))
            joint, steps = weights[:, None] * tracked.filtered[:, -1], int(rows["step"].iloc[-1]) + 1
            if len(placed := records.table["site"].dropna()):
                site = int(family.site_of(placed)[-1])
        own, step = self._task.own_state(site, self._decision), self._planned_step(rows, steps)
        if isinstance(self._policy, BeliefPolicy):
            belief = np.zeros((len(self._membership), self._n_states // len(initial), len(initial)))
            belief[:, own] = self._membership @ joint
            end = self._policy.horizon or max(self._decision.horizon, step + 1)
            action = int(self._policy.choose_at(belief.reshape(1, -1), step, end)[0])
        else:
            action = self._controller_action(records, step if isinstance(self._rule, Calendar) else steps)
        hidden, names = family.forecaster.in_brief(joint.sum(axis=0))
        chances = dict(zip(names, hidden.tolist(), strict=True))
        if step < self._decision.horizon and not self._decision.is_open[step]:
            waiting = own if len(self._actions) == len(family.site_names) else -1
            return Advice(self._actions[waiting], chances, f"The next {self._decision.step_name} is closed.")
        return Advice(self._actions[action], chances, self._task.advice_sentence(chances, own, action))

    def _planned_step(self, rows: pd.DataFrame, steps: int) -> int:
        """The next step's place in the plan. Where it has none, the plan is made again from there."""
        decision, step, date = self._decision, steps - self._first_step, None
        if len(rows) and decision.date and (self._family.season or decision.open_days):
            date, first = (
                rows["date"].iloc[-1] + pd.Timedelta(days=int(decision.daily)),
                pd.Timestamp(decision.date),
            )
            if decision.daily:  # A plan serves the same days of any year.
                starts = [first + pd.DateOffset(years=date.year - first.year - back) for back in (0, 1)]
                step = (date - next(start for start in starts if start <= date)).days
            elif date != first:
                step = decision.horizon
        is_timed = self._task.changes(decision) or self._policy.horizon or (date and self._family.season)
        if not is_timed or step < min(decision.horizon, self._policy.horizon or decision.horizon):
            return step
        usual = {k: v for k, v in (decision.covariates or {}).items() if not isinstance(v, list)}
        weekdays = (
            decision.open_days
            if decision.open_days and isinstance(decision.open_days[0], str) and not decision.open_dates
            else None
        )
        effort = decision.effort and float(np.mean(decision.effort))
        # A season that opens early still ends when the plan's does.
        early = _YEAR - step if date and decision.daily and 0 < _YEAR - step <= SEASON_BREAK.days else 0
        decision = dataclasses.replace(
            decision,
            horizon=decision.horizon + early,
            date=date or decision.date,
            open_days=weekdays,
            effort=effort,
            covariates=usual or None,
        )
        self._first_step, ensemble = steps, self._task.ensemble(self._fit, self._parameters, decision)
        self._adopt(self._made_again(decision, ensemble), decision, ensemble)
        return 0

    def _made_again(self, decision: Any, ensemble: Ensemble) -> Policy:
        if isinstance(self._rule, ModelRule):
            return dataclasses.replace(self._rule, model=None)  # type: ignore[type-var]
        if isinstance(self._rule, Calendar):
            return self._task.baseline(self._fit, ensemble, decision)
        if not isinstance(self._policy, AlphaPolicy):
            if self._policy.horizon:
                raise InputError(f"This policy was made for {self._policy.horizon:,} steps, which are over.")
            return self._rule
        endless = (
            ensemble
            if ensemble.has_stages
            else ensemble.replace(discount=min(ensemble.discount, _ENDLESS_DISCOUNT))
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return solve(endless).policy

    def _controller_action(self, records: Records | None, steps: int) -> int:
        """A controller sees each step's mean catch, as if at the planned effort."""
        controller = self._policy
        assert isinstance(controller, Controller)
        seen = np.full(steps, len(self._groups.names))
        if records is not None and not controller.ignores_history:
            rows = records.usable
            catch = rows["catch"]
            if self._family.counts and self._family.typical_effort:
                catch = catch * np.mean(self._decision.effort) / rows["effort"]
            means = catch.groupby(rows["step"]).mean()
            seen[means.index] = self._groups.of(means.to_numpy())
        node, sites = controller.start, None
        if records is not None and len(self._actions) == len(self._family.site_names):
            sites = dict(
                zip(records.usable["step"], self._family.site_of(records.usable["site"]), strict=True)
            )
        for step, observation in enumerate(seen):
            # An angler who went elsewhere than the rule said starts there afresh.
            if (
                sites
                and controller.action[node] != sites.get(step, controller.action[node])
                and sites[step] in controller.action
            ):
                node = int((controller.action == sites[step]).argmax())
            node = (
                controller.successor[node, observation]
                if observation < controller.successor.shape[1]
                else node
            )
        return int(controller.action[node])


def _nearest_copies(ensemble: Ensemble, model: POMDP, n_hidden: int) -> Floats:
    """`[copy, draw]`: a plan that learns has a copy of the states for each kind of draw. 1 marks a draw's kind."""
    size, hidden = ensemble.n_states, np.arange(n_hidden)

    def features(tables: Ensemble | POMDP, count: int, first_column: Ints) -> Floats:
        rows = (np.arange(count)[:, None] * size + hidden) * tables.n_actions
        stay = tables.sparse_transition[rows.ravel(), (first_column[:, None] + hidden).ravel()]
        seen = np.asarray(tables.observation)
        if tables is model:
            seen = seen.reshape(len(seen), count, size, -1).swapaxes(0, 1)
        return np.sqrt(
            np.hstack([np.abs(1 - stay.reshape(count, -1)), seen[:, :, hidden].reshape(count, -1)])
        )

    copies = model.n_states // size
    draws = features(ensemble, len(ensemble), np.zeros(len(ensemble), int))
    centres = features(model, copies, np.arange(copies) * size)
    nearest = ((centres**2).sum(axis=1) - 2 * draws @ centres.T).argmin(axis=1)
    return (nearest == np.arange(copies)[:, None]).astype(float)
