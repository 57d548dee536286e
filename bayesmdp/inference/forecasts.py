"""What a `HiddenMarkov` variable says of its own observations: forecasts, the hidden path, and each trip's fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from pytensor.graph import ancestors, clone_replace

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.core.seeds import Seed, generator, stated_seed
from bayesmdp.filtering.hidden import track
from bayesmdp.inference.arguments import UNCOMPILED, present
from bayesmdp.inference.distribution import HiddenMarkovRV
from bayesmdp.inference.emissions import step_table


@dataclass(frozen=True, eq=False)
class HiddenForecasts:
    """Plain data, which outlive the model. A forecast is given what was observed in the trip's earlier steps.

    Attributes:
        observed: Each `value` that is not blank, sorted by `trip` and `step`, with its `row` as given, its
            `stream`, and as `site` its `index`.
        log_forecast: `[draw, step]`, the log-probability of each distinct trip and step of `observed`.
        drawn: `[draw, value]`, drawn from the forecast.
        mean: `[draw, value]`, its mean. Where PyMC knows none, a draw in each state stands in for the state's.
        trip_log_likelihood: `[draw, trip]`, for the categories of `observed.trip`.
        hidden_path: The chance of each state (columns) given all the observations, by trip and step.
    """

    observed: pd.DataFrame
    log_forecast: Floats
    drawn: Floats
    mean: Floats
    trip_log_likelihood: Floats
    hidden_path: pd.DataFrame


def hidden_markov_names(model: pm.Model) -> list[str]:
    """The names of the model's observed `HiddenMarkov` variables."""
    return [variable.name for variable in model.observed_RVs if isinstance(variable.owner.op, HiddenMarkovRV)]


def hidden_forecasts(
    model: pm.Model, draws: Mapping[str, Any], name: str | None = None, *, seed: Seed = None
) -> HiddenForecasts:
    """Filter and smooth a `HiddenMarkov` variable under each draw. Nothing is compiled.

    Args:
        model: Its coordinate `state`, if it has one, names the states.
        draws: The model's parameters by name, with the draw as the first axis.
        name: The variable. By default the model's only one.
        seed: For `drawn`.
    """
    names = hidden_markov_names(model)
    if name not in names and (name is not None or len(names) != 1):
        raise InputError(
            f"Name one of the model's observed HiddenMarkov variables. It has {names or 'none'}."
        )
    variable, rng = model[name or names[0]], generator(seed)
    op, values = variable.owner.op, present(model.rvs_to_values[variable])
    # Stand-ins come first, since `pm.logp` may copy the graph, and a copy of a parameter would be drawn afresh.
    stand_ins = {free: free.type(name=free.name) for free in model.free_RVs}
    known = {other: model.rvs_to_values[other] for other in model.observed_RVs if other is not variable}
    inputs = clone_replace(variable.owner.inputs, stand_ins | known)
    parts, own = op.parts(inputs), op.parts(variable.owner.inputs)
    order, gap, choice = map(present, (own.order, own.gap, own.choice))
    table, index = step_table(pt.constant(values), parts.streams, order, gap)

    first, step = gap != 0, (gap != 0).cumsum() - 1
    rows = _rows(order, gap, *map(present, op.labels))
    flat = values.reshape(len(values), -1)[order]
    at, column = np.nonzero(~np.isnan(flat))
    seen, choices = (
        np.unique(step[at]),
        {
            "transition_index": choice[first] * (gap[first] > 0),
            "initial_index": choice[first] * (gap[first] < 0),
        },
    )
    outputs = [parts.initial, parts.transition, table, parts.by_row_and_state(_mean), inputs[1]]
    results = []
    smoothed: Any = 0
    each = _under_each(draws, outputs, list(stand_ins.values()), stated_seed(rng))
    for initial, transition, emission, means, drawn in each:
        tracked = track(initial, transition, emission, index, gap[first], smooth=True, **choices)
        means, drawn = (both.reshape(*both.shape[:2], -1)[order[at], :, column] for both in (means, drawn))
        state = (rng.random((len(index), 1)) >= tracked.forecast.cumsum(axis=1)[:, :-1]).sum(axis=1)
        expected = (tracked.forecast[step[at]] * means).sum(axis=1)
        by_trip = np.add.reduceat(tracked.log_predictive, np.flatnonzero(gap[first] < 0))
        results.append(
            (tracked.log_predictive[seen], drawn[np.arange(len(at)), state[step[at]]], expected, by_trip)
        )
        smoothed = smoothed + tracked.smoothed

    streams = [one.name or variable.name for one in parts.streams]
    streams = (
        streams if len(streams) == flat.shape[1] else [f"{streams[0]}[{i}]" for i in range(flat.shape[1])]
    )
    sites = np.stack([np.broadcast_to(present(one.index), len(order)) for one in own.streams], axis=1)
    observed = (
        rows.iloc[at]
        .reset_index(drop=True)
        .assign(
            stream=pd.Categorical.from_codes(column, streams),
            site=pd.Categorical(np.broadcast_to(sites, flat.shape)[order[at], column]),
            value=flat[at, column],
        )
    )
    states = model.coords.get("state") or ()
    states = pd.Index(states if len(states) == smoothed.shape[1] else range(smoothed.shape[1]), name="state")
    path = pd.DataFrame(
        smoothed / len(results), pd.MultiIndex.from_frame(rows.loc[first, ["trip", "step"]]), states
    )
    log_forecast, drawn, means, by_trip = (np.array(each, float) for each in zip(*results, strict=True))
    return HiddenForecasts(observed, log_forecast, drawn, means, by_trip, path)


def _rows(order: Any, gap: Any, trip: Any, step: Any) -> pd.DataFrame:
    """The trip, step and given place of each sorted row."""
    number, first = (gap < 0).cumsum() - 1, np.flatnonzero(gap < 0)
    trips = pd.Categorical.from_codes(number, [0] if trip is None else np.asarray(trip)[order[first]])
    steps = np.arange(len(order)) - first[number] if step is None else np.asarray(step)[order]
    return pd.DataFrame({"trip": trips, "step": steps, "row": order})


def _mean(emission: Any) -> Any:
    try:
        return mean(emission)
    except NotImplementedError, UndefinedMomentException:
        return emission


def _under_each(
    draws: Mapping[str, Any], outputs: list[Any], parameters: list[Any], seed: int
) -> Iterator[Any]:
    needed = set(ancestors(outputs))
    parameters = [parameter for parameter in parameters if parameter in needed]
    if missing := [parameter.name for parameter in parameters if parameter.name not in draws]:
        raise InputError(f"The draws have no {missing[0]!r}, which the HiddenMarkov depends on.")
    function = pm.compile(parameters, outputs, random_seed=seed, mode=UNCOMPILED, allow_input_downcast=True)
    for draw in range(min(map(len, draws.values()), default=1)):
        yield function(*(draws[parameter.name][draw] for parameter in parameters))
