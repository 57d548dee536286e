"""A run's policies as instructions, and as small tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmdp.core.display import counted, in_words
from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.catches.decision import CatchDecision
from bayesmdp.families.catches.seasons import day_in_words, spans_in_words
from bayesmdp.families.run.rules import Ashore, Fish, Forecast, Rest
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.rules import Calendar
from bayesmdp.problems import Ensemble

_TRIPS, _PERIODS, _FEWEST_CASES = 400, 10, 10


def policy_in_words(policy: Policy, sites: Sequence[str], decision: CatchDecision) -> str | None:
    """The exact instruction, if a sentence holds it."""
    step, is_open = decision.step_name, decision.is_open

    def fish(site: int | str | None) -> str:
        return (
            "fish"
            if len(sites) == 1 or site is None
            else f"fish at {sites[site] if isinstance(site, int) else site}"
        )

    if isinstance(policy, Controller) and not np.ptp(policy.action):
        policy = Ashore() if policy.action[0] == len(sites) else Fish(int(policy.action[0]))
    match policy:
        case Ashore():
            return "stay ashore"
        case Fish(site):
            return f"{fish(site)} every {'open ' * (not is_open.all())}{step}"
        case Rest(below, steps, streak, site):
            one, many = (
                ("miss", "misses") if below == 1 else (f"catch under {below}", f"catches under {below}")
            )
            catches = f"a {one}" if streak == 1 else f"{streak} {many} in a row"
            if steps >= decision.horizon:
                return f"{fish(site)} until {catches}, then stay ashore"
            return f"{fish(site)}, and after {catches} stay ashore for {counted(steps, step)}"
        case Forecast(threshold):
            whither = " at the best site" * (len(sites) > 1)
            return f"fish{whither} whenever the forecast catch for the {step} is above {threshold:.3g}"
        case Calendar(actions) if all(isinstance(action, int) for action in actions) and len(actions) == len(
            is_open
        ):
            labels = (
                np.flatnonzero(is_open)
                if decision.dates is None or not decision.daily
                else decision.dates[is_open]
            )
            taken = np.array(actions)[is_open]
            spans = [
                f"{fish(site)} {spans_in_words(labels, taken == site)}"
                for site in range(len(sites))
                if site in taken
            ]
            return in_words(spans) if spans else "stay ashore"
    return None


def crib(policy: Policy, ensemble: Ensemble, decision: CatchDecision) -> dict[str, pd.DataFrame]:
    """After each group of catches, the usual wait until the policy fishes again, read off simulated trips."""
    trips = simulate(policy, ensemble, horizon=decision.horizon, trips=_TRIPS, seed=0)
    trip, step = np.nonzero((trips.actions < ensemble.n_actions - 1) & decision.is_open)
    if not len(step):
        return {}
    length = -(-decision.horizon // (_PERIODS if ensemble.has_stages else 1))
    wait = np.where(np.diff(trip, append=-1) == 0, np.diff(step, append=0), np.inf)
    cases = pd.DataFrame(
        {"start": step // length * length, "seen": trips.observations[trip, step], "wait": wait}
    )
    waits = cases.groupby(["start", "seen"])["wait"]
    table = waits.quantile(0.5, interpolation="lower")[waits.size() >= _FEWEST_CASES].unstack()
    dates, first = (
        decision.dates if decision.daily else None,
        int(np.median(step[np.diff(trip, prepend=-1) != 0])),
    )

    def named(step: int) -> str:
        return f"step {step}" if dates is None else day_in_words(dates[step])

    table = table.map(lambda wait: "" if np.isnan(wait) else "stop" if np.isinf(wait) else f"{wait:.0f}")
    table.index = pd.Index([f"from {named(start)}" for start in table.index], name="catch")
    table.columns = [str(ensemble.observations[seen]) for seen in table.columns]  # type: ignore[index]
    title = (
        f"Start on {named(first)}. The usual {decision.step_name}s until you fish again, by the last catch"
    )
    return {title: table}
