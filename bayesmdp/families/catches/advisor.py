"""Advice cast by cast, from a belief over both the posterior's draws and the hidden state."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.modelling.advisor import Advice, Advisor
from bayesmdp.policies.binding import bound_policy
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import BeliefPolicy, Policy
from bayesmdp.problems import POMDP, Ensemble
from bayesmdp.records.records import Records

if TYPE_CHECKING:
    from bayesmdp.families.catches.family import CatchFamily
    from bayesmdp.modelling.fit import Fit

_MOST_DRAWS = 400


class CatchAdvisor(Advisor):
    """Follows one trip. Each row counts with its own effort and covariates, whatever the plan assumed."""

    def __init__(self, family: CatchFamily, fit: Fit, policy: Policy, decision: Any) -> None:
        self._family, self._fit, self._decision = family, fit, decision
        self._parameters = fit.parameters(min(_MOST_DRAWS, family.ensemble_draws))
        ensemble = family.ensemble(fit, self._parameters, decision)
        self._policy, self._actions = bound_policy(policy, ensemble.mean()), list(map(str, ensemble.actions))
        self._n_states, self._groups = ensemble.n_states, family.task.fit_groups(fit, decision)
        if isinstance(self._policy, BeliefPolicy) and self._policy.model.n_states % ensemble.n_states == 0:
            self._membership = _nearest_copies(ensemble, self._policy.model, len(family.states))
        elif not isinstance(self._policy, Controller):
            raise InputError("Advice needs a plan for this fit, a rule on its beliefs, or a Controller.")
        self._rows = pd.DataFrame({"step": [], "site": [], "catch": []})
        self._advice = self._advised(self._rows)

    @property
    def advice(self) -> Advice:
        return self._advice

    def update(self, **row: Any) -> Advice:
        """Take one more row. The site is the advised one unless given, and `catch=None` lets a step pass unseen.

        A row is the next step, unless its `step` (from 0) or `date` says otherwise.
        """
        row, step = {"site": self._advice.action} | row, row.get("step")
        if row["site"] in self._actions[len(self._family.site_names) :]:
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
        table = self._fit.read(source, columns, **reading).table
        return self._extended(table[table["trip"] == table["trip"].iloc[-1]], None)

    def _extended(self, table: pd.DataFrame, first_step: int | None) -> Advice:
        last = self._rows.iloc[-1] if len(self._rows) else pd.Series({"step": -1})
        if first_step is None:
            dated = "date" in table and pd.notna(last.get("date"))
            first_step = last["step"] + ((table["date"].iloc[0] - last["date"]).days if dated else 1)
        if first_step < last["step"]:
            raise InputError(
                "That row is earlier than the last one. Give rows in order, or start a new advisor."
            )
        planned = {"effort": self._decision.effort, **(self._decision.covariates or {})}
        absent = {k: v for k, v in planned.items() if v is not None and k not in table and k != "date"}
        table = table.assign(step=table["step"] + int(first_step), **absent).drop(columns="trip")
        rows = pd.concat([self._rows, table], ignore_index=True) if len(self._rows) else table
        self._advice, self._rows = self._advised(rows), rows
        return self._advice

    def _advised(self, rows: pd.DataFrame) -> Advice:
        family, n_hidden = self._family, len(self._family.states)
        draws = len(self._parameters["p_stay"])
        joint, site, steps = np.full((draws, n_hidden), 1 / (draws * n_hidden)), None, 0
        records = Records.from_table(rows) if len(rows) else None
        if records is not None:
            family.check_catches(records)
            tracked = family.design(records).tracked(self._parameters)
            # Weights from a long log would settle on a single draw, so only a trip's worth of steps sets them.
            weights = softmax(tracked.log_predictive[:, -self._decision.horizon :].sum(axis=1))
            joint, steps = weights[:, None] * tracked.filtered[:, -1], int(rows["step"].iloc[-1]) + 1
            if len(placed := records.table["site"].dropna()):
                site = int(family.site_of(placed)[-1])

        own = family.task.own_state(site, self._decision)
        if isinstance(self._policy, BeliefPolicy):
            belief = np.zeros((len(self._membership), self._n_states // n_hidden, n_hidden))
            belief[:, own] = self._membership @ joint
            horizon = self._policy.horizon or self._decision.horizon
            steps_left = (horizon - steps if steps < horizon else horizon) if self._policy.timed else None
            action = int(self._policy.choose(belief.reshape(1, -1), steps_left)[0])
        else:
            action = self._controller_action(records, steps)
        hidden = joint.sum(axis=0)
        chances = dict(zip(family.states, hidden.tolist(), strict=True))
        return Advice(self._actions[action], chances, family.task.advice_sentence(hidden, own, action))

    def _controller_action(self, records: Records | None, steps: int) -> int:
        """A controller sees each step's mean catch, as if at the planned effort."""
        controller = self._policy
        assert isinstance(controller, Controller)
        seen = np.full(steps, controller.successor.shape[1] - 1)
        if records is not None:
            rows = records.usable
            catch = rows["catch"]
            if self._family.counts and self._family.typical_effort:
                catch = catch * self._decision.effort / rows["effort"]
            means = catch.groupby(rows["step"]).mean()
            seen[means.index] = self._groups.of(means.to_numpy())
        node = controller.start
        for observation in seen:
            node = controller.successor[node, observation]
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
