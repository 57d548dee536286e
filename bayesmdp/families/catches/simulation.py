"""Simulated records: from an angler who follows a policy, or laid out like other records."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.evaluation.simulate import simulate
from bayesmdp.families.catches.probabilities import draw_catches
from bayesmdp.families.catches.prospects import CAUGHT_OR_NOT, Groups, Prospects
from bayesmdp.modelling.fit import Parameters
from bayesmdp.problems import POMDP
from bayesmdp.records.reading import read_records
from bayesmdp.records.records import Records

_MOST_ROWS = 10_000_000
_DRAWS_AT_ONCE = 1_000_000


def laid_out(like: Any) -> Records:
    """`like` with every catch at zero. A table need not have that column."""
    if isinstance(like, pd.DataFrame | Mapping) and "catch" not in like:
        like = pd.DataFrame(like).assign(catch=0)
    records = read_records(like)
    return records.with_catches(0)


def followed(
    policy: Any,
    problem: POMDP,
    prospects: Prospects,
    parameters: Parameters,
    effort: float | None,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Records:
    """A row for each of `size` trips and steps. An action past the sites fishes nowhere, and leaves a blank."""
    trips, steps = whole_number("trips", size[0]), whole_number("steps", size[1])
    if trips * steps > _MOST_ROWS:
        raise InputError(f"{trips:,} trips of {steps:,} steps are over the limit of {_MOST_ROWS:,} rows.")
    simulated = simulate(policy, problem, horizon=steps, trips=trips, seed=rng)
    n_sites, n_hidden = prospects.arrivals.shape[1:]
    site, group = simulated.actions.ravel(), simulated.observations.ravel()
    fished = (site >= 0) & (site < n_sites) & (group < len(prospects.groups.names))
    catch = np.where(fished, group, np.nan)
    if prospects.groups is not CAUGHT_OR_NOT:
        hidden = simulated.states[:, 1:].ravel() % n_hidden
        arrivals = prospects.arrivals[0, site[fished], hidden[fished]]
        catch[fished] = _counts_within(group[fished], prospects.groups, arrivals, parameters, rng)
    trip, step = np.divmod(np.arange(trips * steps), steps)
    table = {
        "trip": pd.Categorical.from_codes(trip, [str(number + 1) for number in range(trips)]),
        "step": step,
        "site": pd.Categorical.from_codes(np.where(fished, site, -1), list(problem.actions)[:n_sites]),
        "catch": catch,
    }
    return Records.from_table(table | ({"effort": effort} if effort else {}))


def _counts_within(
    group: Ints, groups: Groups, arrivals: Floats, parameters: Parameters, rng: np.random.Generator
) -> Floats:
    """Counts that agree with what the angler saw: each is drawn again until it falls in its group."""
    catch, left, tries = np.empty(len(group)), np.arange(len(group)), 1
    while len(left):
        rows = np.repeat(left, tries)
        drawn = draw_catches(arrivals[None, rows], np.arange(len(rows)), parameters, True, rng)[0]
        fits = groups.of(drawn) == group[rows]
        catch[rows[fits]] = drawn[fits]
        left = left[~fits.reshape(-1, tries).any(axis=1)]
        tries = min(2 * tries, 1 + _DRAWS_AT_ONCE // (len(left) + 1))
    return catch
