"""Each catch against its one-step-ahead forecast.

Anglers choose sites from their earlier catches, so a replay of the recorded sites against a fresh hidden path
would reject a true model. Here every imagined catch is drawn given the real earlier ones, and every statistic
weighs a step only by what came before it.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesmdp.checks.steps import affordable_draws, chain_family
from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import counted
from bayesmdp.core.seeds import Seed
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit

type Statistic = Callable[[Floats], Floats]

# A true model is this many standard deviations off about once in a thousand times.
_ALARMING = 3.3
_STREAK_LENGTH = 3

# What it means when the records lie below the forecasts, and above them.
_MEANINGS = {
    "zeros": (
        "There are fewer blanks than the model forecasts.",
        "There are more blanks than the model forecasts. Try negative-binomial catches or a covariate.",
    ),
    "dispersion": (
        "Catches vary less than the model forecasts. Look for a bag limit or rounded counts.",
        "Catches vary more than the model forecasts, so its intervals are too narrow. "
        "Try negative-binomial catches, a season or a covariate.",
    ),
    "streaks": (
        "Good and poor spells end sooner than the model forecasts.",
        "Good and poor spells last longer than the model forecasts. Try a season, more levels or pooling.",
    ),
}


def check_forecasts(fit: Fit, *, seed: Seed = None) -> list[Check]:
    """Check the blanks, the spread and the streaks of the catches, and whether blank trips are missing."""
    family, rows = chain_family(fit), fit.records.usable
    parameters = fit.parameters(affordable_draws(fit.records))
    imagined = family.draw_forecast(parameters, fit.records, seed)
    expected = family.mean_forecast(fit.parameters(20), fit.records).mean(axis=0)
    catch = rows["catch"].to_numpy()

    statistics: dict[str, Statistic] = {"zeros": lambda catches: (catches == 0).mean(axis=-1)}
    if max(catch.max(), imagined.max()) > 1:
        statistics["dispersion"] = lambda catches: ((catches - expected) ** 2).sum(axis=-1) / expected.sum()
    statistics["streaks"] = _streaks(rows, expected)
    checks = [_judge(name, statistic(catch), statistic(imagined)) for name, statistic in statistics.items()]
    return [*checks, _check_blank_trips(rows, imagined)]


def _streaks(rows: pd.DataFrame, expected: Floats) -> Statistic:
    """How far a surprise repeats the surprises of the last few steps at the same site."""
    scale = np.sqrt(expected + expected.mean() / 10)
    surprise = np.tanh((rows["catch"] - expected) / scale)
    cells = surprise.groupby([rows["trip"], rows["site"], rows["step"]], observed=True)
    earlier = cells.mean().groupby(level=[0, 1], observed=True)
    lately = sum(earlier.shift(lag, fill_value=0).to_numpy() for lag in range(1, _STREAK_LENGTH + 1))
    weight = np.asarray(lately)[cells.ngroup().to_numpy()] / scale / len(rows)
    return lambda catches: (catches - expected) @ weight


def _side(recorded: Floats, imagined: Floats) -> int:
    """-1 if the records lie far below the forecasts, 1 if far above, and otherwise 0."""
    excess = recorded - imagined.mean()
    outside = not imagined.min() <= recorded <= imagined.max()
    return int(np.sign(excess)) if outside and abs(excess) > _ALARMING * imagined.std() else 0


def _table(name: str, recorded: Floats, imagined: Floats) -> pd.DataFrame:
    lower, upper = interval(imagined)
    figures = {"recorded": recorded, "forecast": imagined.mean(), "lower": lower, "upper": upper}
    return pd.DataFrame(figures, index=[name], dtype=float)


def _judge(name: str, recorded: Floats, imagined: Floats) -> Check:
    side = _side(recorded, imagined)
    verdict = _MEANINGS[name][side > 0] if side else "The records agree with the forecasts."
    return Check(name, side == 0, verdict, _table(name, recorded, imagined))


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
        if _side(recorded, forecast) < 0 and recorded < forecast.mean() / 2:
            verdict = (
                f"Blank trips seem to be missing from the log: it has {counted(int(recorded), noun)}, where about "
                f"{forecast.mean():.0f} are expected. If so, catch rates are too high. Add them with a catch of 0."
            )
            return Check("blank trips", False, verdict, _table(f"{noun}s", recorded, forecast))
    return Check("blank trips", True, "There is no sign that blank trips were left out of the log.")
