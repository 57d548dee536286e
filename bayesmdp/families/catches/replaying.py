"""Where a log shows what any policy would have caught, and a later trip as such a world."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmdp.families.catches.design import gaps
from bayesmdp.families.catches.seasons import is_daily
from bayesmdp.filtering.steps import NEW_TRIP
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.replay import Replay
from bayesmdp.records.records import Records

# Breaks are taken to follow the catches where a sign test is this many standard deviations off.
_ALARMING = 4


def obstacle(records: Records, n_sites: int) -> str | None:
    """Why the records hold no fair sample of what another policy would have met, if they do not."""
    rows = records.usable
    if (rows.groupby(["trip", "step"], observed=True)["site"].nunique() < n_sites).any():
        return (
            "Not every site was recorded in every step, and the steps in which the records happen to agree with a "
            "policy are a biased sample."
        )
    gap = gaps(rows)
    step = (gap != 0).cumsum() - 1
    rate = np.bincount(step, rows["catch"]) / np.bincount(step, rows.get("effort"))
    gap = gap[gap != 0]
    rises = np.sign(np.diff(rate))[:-1][(gap[1:-1] != NEW_TRIP) & (gap[2:] > 1)]
    if abs(rises.sum()) > _ALARMING * np.sqrt(np.count_nonzero(rises)):
        return "The breaks in the records follow the catches, so the recorded steps are a biased sample."
    return None


def replay(task: Any, fit: Fit, trip: Records, settings: Mapping[str, Any]) -> Replay:
    """A step with no record is closed. Of several rows for one site and step, the first is the one that is met."""
    family, rows = task.family, trip.usable.drop_duplicates(["step", "site"])
    step, site, horizon = rows["step"].to_numpy(), family.site_of(rows["site"]), int(rows["step"].max()) + 1
    is_open = np.isin(np.arange(horizon), step)
    stated: dict[str, Any] = {"horizon": horizon, "effort": None, "date": None}
    stated["open_days"] = None if is_open.all() else is_open.tolist()
    if "date" in rows and (family.season or "year" in family.pool):
        stated |= {"date": rows["date"].iloc[0], "daily": is_daily(fit.records)}
    if family.typical_effort and "effort" in rows:
        effort = np.full((horizon, len(family.site_names)), family.typical_effort)
        effort[step, site] = rows["effort"]
        stated["effort"] = effort.tolist() if np.ptp(effort[is_open]) else float(effort[is_open][0, 0])
    decision = fit.decision(**{**settings, **stated})
    groups, costs = task.fit_groups(fit, decision), task.action_costs(decision)
    catch, observations = np.zeros((horizon, len(costs))), np.full((horizon, len(costs)), len(groups.names))
    catch[step, site], observations[step, site] = rows["catch"], groups.of(rows["catch"].to_numpy())
    # A move costs on a closed day too, but nobody goes out.
    charged = is_open | (len(costs) == len(family.site_names))
    rewards = (catch[:, None] - costs * charged[:, None, None]) * (decision.discount ** np.arange(horizon))[
        :, None, None
    ]
    return Replay(decision, observations, rewards, task.own_state(None, decision))
