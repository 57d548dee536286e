"""A lake's policies as instructions, and as small tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.catches.prospects import Groups
from bayesmdp.families.lake.rules import Patience, Stay, Threshold
from bayesmdp.policies.beliefs import BeliefUpdater
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble

_TRIPS, _LONGEST_STREAK, _FEWEST_CASES = 400, 3, 20
# A plan changes its ways as the end nears, so only this share of each trip describes it.
_STEADY_SHARE = 0.75


def policy_in_words(policy: Policy, sites: Sequence[str], start: int, stated_start: Any) -> str | None:
    """The exact instruction, if a sentence holds it."""
    opening = "" if stated_start is not None else f"start at {sites[start]}, and "
    if isinstance(policy, Stay) or (isinstance(policy, Threshold) and not policy.threshold):
        return f"{'go to' if opening else 'stay at'} {sites[start]}, and never move"
    if isinstance(policy, Controller) and not np.ptp(policy.action):
        return f"go to {sites[policy.action[0]]}, and never move"
    if isinstance(policy, Patience):
        return opening + policy.in_words()
    if isinstance(policy, Threshold):
        whither = " to the likeliest other site" * (len(sites) > 2)
        return f"{opening}move{whither} when the chance that the school is at yours falls below {policy.threshold:.3g}"
    return None


def crib(policy: Policy, ensemble: Ensemble, groups: Groups, horizon: int) -> dict[str, pd.DataFrame]:
    if isinstance(policy, Threshold) and ensemble.n_states == 4 and not ensemble.is_timed:
        return {
            "The chance that the school is at your site, after each cast": _chances(policy, ensemble, groups)
        }
    trips = simulate(policy, ensemble, horizon=horizon, trips=_TRIPS, seed=0)
    cases = []
    for actions, seen in zip(trips.actions, trips.observations, strict=True):
        steady = (actions >= 0) & (seen < len(groups.names)) & (np.arange(horizon) < _STEADY_SHARE * horizon)
        cases += _moves_and_stays(actions[steady], seen[steady] >= (poor := (len(groups.cuts) + 1) // 2))
    table = (
        pd.DataFrame(cases, columns=["good", "poor", "moves"])
        .groupby(["good", "poor"])["moves"]
        .agg(["mean", "size"])
    )
    moving = (
        table[(table["mean"] > 0.5) & (table["size"] >= _FEWEST_CASES)]
        .reset_index()
        .groupby("good")["poor"]
        .min()
    )
    if moving.empty:
        return {}
    before = [
        f"{count}{' or more' * (count == _LONGEST_STREAK)}" if count else "none since arriving"
        for count in moving.index
    ]
    column = f"move after this many in a row: {groups.below[poor - 1]}"
    index = pd.Index(before, name="good catches in a row before")
    return {
        "When the policy usually moves. An advisor gives its exact next step": pd.DataFrame(
            {column: moving.to_numpy()}, index
        )
    }


def _moves_and_stays(actions: Any, is_good: Any) -> list[tuple[int, int, bool]]:
    """For each step: the last streak of good catches at the site, the poor ones since, and whether a move followed."""
    cases, good, poor = [], 0, 0
    for caught, moves in zip(is_good.tolist(), (np.diff(actions) != 0).tolist(), strict=False):
        good, poor = (min(good * (not poor) + 1, _LONGEST_STREAK), 0) if caught else (good, poor + 1)
        cases.append((good, poor, moves))
        good, poor = (0, 0) if moves else (good, poor)
    return cases


def _chances(rule: Threshold, ensemble: Ensemble, groups: Groups) -> pd.DataFrame:
    """A trip starts at 0.5, and after a move the chance is 1 less the old one."""
    before = np.array([0.05, *np.arange(1, 10) / 10, 0.95])
    before = before[before > rule.threshold - 0.1]
    beliefs = np.column_stack([before, 1 - before, np.zeros((len(before), 2))])
    after = (
        BeliefUpdater(ensemble.mean())
        .branches(beliefs, np.zeros(len(before), int))[:, 0]
        .reshape(len(before), -1)
    )
    cells = [[f"{x:.2f}{f', move: {1 - x:.2f}' * bool(x < rule.threshold)}" for x in row] for row in after]
    return pd.DataFrame(
        cells, pd.Index(before, name="before (0.5 at first)"), [f"after: {name}" for name in groups.names]
    )
