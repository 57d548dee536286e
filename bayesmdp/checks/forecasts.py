"""Each catch against its one-step-ahead forecast.

Anglers choose sites from their earlier catches, so a replay of the recorded sites against a fresh hidden path
would reject a true model. Here every imagined catch is drawn given the real earlier ones, and every statistic
weighs a step only by what came before it.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws, forecaster_of
from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit

type Statistic = Callable[[Floats], Floats]

# A true model is this many standard deviations off about once in a thousand times.
_ALARMING = 3.3
_STREAK_LENGTH = 3

# What it means when the records lie below the forecasts, and above them.
MEANINGS = {
    "zeros": (
        "There are fewer zeros than the model forecasts",
        "There are more zeros than the model forecasts",
    ),
    "dispersion": (
        "The records vary less than the model forecasts",
        "The records vary more than the model forecasts",
    ),
    "streaks": (
        "Good and poor spells end sooner than the model forecasts",
        "Good and poor spells last longer than the model forecasts",
    ),
}
_STATISTICS = {"zeros": "a share", "dispersion": "a squared error", "streaks": "a carry-over"}


def check_forecasts(fit: Fit, *, seed: Seed = None) -> list[Check]:
    """Check the zeros, the spread and the streaks of the records, and whether blank trips are missing."""
    forecaster = forecaster_of(fit)
    rows = forecaster.observed(fit.records)
    imagined = forecaster.draw_forecast(fit.parameters(affordable_draws(fit.records)), fit.records, seed)
    expected = forecaster.mean_forecast(fit.parameters(20), fit.records).mean(axis=0)
    observed = rows[forecaster.observed_name].to_numpy()
    are_counts = imagined.min() >= 0 and not (imagined % 1).any()
    variance = (
        expected + expected.mean() / 10 if are_counts else np.full(len(rows), np.var(observed - expected))
    )

    statistics: dict[str, Statistic] = (
        {"zeros": lambda values: (values == 0).mean(axis=-1)} if are_counts else {}
    )
    if not are_counts or max(observed.max(), imagined.max()) > 1:
        total = (expected if are_counts else variance).sum()
        statistics["dispersion"] = lambda values: ((values - expected) ** 2).sum(axis=-1) / total
    statistics["streaks"] = _streaks(rows, observed, expected, np.sqrt(variance))
    checks = [
        _judge(fit, name, statistic(observed), statistic(imagined)) for name, statistic in statistics.items()
    ]
    return [*checks, *([_check_blank_trips(rows, imagined)] if forecaster.observed_name == "catch" else [])]


def _streaks(rows: pd.DataFrame, observed: Floats, expected: Floats, scale: Floats) -> Statistic:
    """How far a surprise repeats the surprises of the last few steps at the same site."""
    surprise = pd.Series(np.tanh((observed - expected) / scale), rows.index)
    cells = surprise.groupby([rows["trip"], rows["site"], rows["step"]], observed=True)
    earlier = cells.mean().groupby(level=[0, 1], observed=True)
    lately = sum(earlier.shift(lag, fill_value=0).to_numpy() for lag in range(1, _STREAK_LENGTH + 1))
    weight = np.asarray(lately)[cells.ngroup().to_numpy()] / scale / len(rows)
    return lambda values: (values - expected) @ weight


def _table(name: str, recorded: Floats, imagined: Floats) -> pd.DataFrame:
    """`lower` and `upper` are the limits within which the check passes."""
    mean, reach = imagined.mean(), _ALARMING * imagined.std()
    lower, upper = min(imagined.min(), mean - reach), max(imagined.max(), mean + reach)
    figures = {
        "recorded": recorded,
        "forecast": mean,
        "lower": lower if imagined.min() < 0 else max(lower, 0),
        "upper": upper,
    }
    return pd.DataFrame(figures, index=[name], dtype=float)


def _judge(fit: Fit, name: str, recorded: Floats, imagined: Floats) -> Check:
    table = _table(name, recorded, imagined)
    value, forecast, lower, upper = table.iloc[0]
    if lower <= value <= upper:
        return Check(name, True, "The records lie within the limits of the forecasts.", table)
    fault = f"{MEANINGS[name][bool(value > upper)]}: {_STATISTICS[name]} of {value:.3g}, for {forecast:.3g}."
    return Check(name, False, f"{fault} {forecaster_of(fit).remedy(fit, name)}".strip(), table)


def _check_blank_trips(rows: pd.DataFrame, imagined: Floats) -> Check:
    """Too few trips that end with nothing, or a log of counts with next to no zero."""
    catch, trip = rows["catch"].to_numpy(), rows["trip"].cat.codes.to_numpy()
    is_last = (rows["step"] == rows.groupby("trip", observed=True)["step"].transform("max")).to_numpy()
    still_blank = is_last & (np.bincount(trip, catch * ~is_last)[trip] == 0)
    firsts = np.unique(trip[still_blank], return_index=True)[1]
    counts: dict[str, Statistic] = {
        "blank trip": lambda c: (np.add.reduceat(c[..., still_blank], firsts, axis=-1) == 0).sum(axis=-1),
        "blank row": lambda c: (c == 0).sum(axis=-1),
    }
    for noun, count in counts.items():
        recorded, forecast = count(catch), count(imagined)
        table = _table(f"{noun}s", recorded, forecast)
        if recorded < min(table["lower"].item(), forecast.mean() / 2):
            verdict = (
                f"Blank trips seem to be missing from the log: it has {counted(int(recorded), noun)}, where about "
                f"{forecast.mean():.0f} are expected. If so, catch rates are too high. Add them with a catch of 0."
            )
            return Check("blank trips", False, verdict, table)
    return Check("blank trips", True, "There is no sign that blank trips were left out of the log.")
