"""The settings of a decision that a lake and a run share."""

import calendar
import datetime
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools
from bayesmdp.core.display import counted, in_words, show
from bayesmdp.core.errors import InputError, positive, whole_number
from bayesmdp.modelling.decision import Decision
from bayesmdp.problems import checks

_MOST_GROUPS = 30
_WEEKDAYS = [day.name.capitalize() for day in calendar.Day]


@dataclass(frozen=True, kw_only=True)
class CatchDecision(Decision):
    """What the planned steps are like.

    Attributes:
        horizon: The number of steps. By default the length of any setting that is given by step, or the days of
            a typical season where a step is a day, or else 100.
        date: The first planned day, such as "2020-04-01". By default the next start of a typical season.
        open_days: When fishing is allowed: dates, weekdays such as "Saturday", steps from 0, or a true or false
            for each step. By default always.
        effort: The effort of a step, in the records' unit: a number, `[step]` or `[step][site]`. By default the
            records' median.
        covariates: Values to plan for, such as `{"depth": 4}`, or a list of them by step. The rest are average.
        catch_groups: How many groups of counts a policy tells apart, or the least count of each but the first.
            By default 4, or 6 for a season or a level that drifts.
        daily: Whether each step is the next day. By default as in the records.
    """

    horizon: Any = None
    date: Any = None
    open_days: Any = None
    effort: Any = None
    covariates: Mapping[str, Any] | None = None
    catch_groups: Any = None
    daily: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(stated := self.covariates or {}, Mapping) or any(
            np.ndim(v) > 1 or v is None for v in stated.values()
        ):
            raise InputError(
                f"covariates must give a value, or one for each step, as in {{'depth': 4}}, not {stated!r}."
            )
        date = stated.get("date") if self.date is None else self.date
        self.__dict__.update(
            date=None if date is None else _iso("date", date),
            open_days=None if self.open_days is None else _checked_days(self.open_days),
            effort=None if self.effort is None else _checked_effort(self.effort),
            covariates=self.covariates
            and {k: np.asarray(v).tolist() for k, v in stated.items() if k != "date"},
            catch_groups=None if self.catch_groups is None else _checked_groups(self.catch_groups),
        )

    @property
    def listed_steps(self) -> list[int]:
        """The lengths of the settings that are given by step."""
        mask = self.open_days if self.open_days and isinstance(self.open_days[0], bool) else None
        return [
            len(one)
            for one in (self.effort, mask, *(self.covariates or {}).values())
            if isinstance(one, list)
        ]

    @property
    def open_dates(self) -> list[str]:
        return [day for day in self.open_days or () if isinstance(day, str) and day not in _WEEKDAYS]

    @property
    def dates(self) -> pd.DatetimeIndex | None:
        """`[step]`."""
        return self.date and pd.Timestamp(self.date) + pd.to_timedelta(
            np.arange(self.horizon) * bool(self.daily), "D"
        )

    @property
    def is_open(self) -> Bools:
        """`[step]`."""
        days, dates = self.open_days, self.dates
        if days is None or isinstance(days[0], bool):
            return np.array(days[: self.horizon]) if days else np.ones(self.horizon, bool)
        if isinstance(days[0], int):
            return np.isin(np.arange(self.horizon), days)
        if dates is None or not self.daily:
            raise InputError(
                "open_days names days, but the planned steps are not days. Give date=, or step numbers."
            )
        return dates.day_name().isin(days) | dates.strftime("%Y-%m-%d").isin(days)

    @property
    def step_name(self) -> str:
        return "day" if self.daily else "step"

    @property
    def paid_steps(self) -> float:
        return float(self.is_open @ self.discount ** np.arange(self.horizon, dtype=float))

    @property
    def unit(self) -> str:
        return f"fish in {counted(self.horizon, self.step_name)}"

    def assumptions(self, records: Any) -> list[str]:
        sentences = []
        if (dates := self.dates) is not None:
            span = f"runs from {self.date} to {dates[-1]:%Y-%m-%d}" if self.daily else f"is for {self.date}"
            sentences.append(
                f"The plan {span}{', with every day open' * bool(self.daily and self.is_open.all())}."
            )
        if not self.is_open.all():
            sentences.append(f"Fishing is allowed on {counted(int(self.is_open.sum()), self.step_name)}.")
        if self.effort is not None:
            effort = (
                "its stated effort" if isinstance(self.effort, list) else f"an effort of {show(self.effort)}"
            )
            sentences.append(f"Each {self.step_name} is planned with {effort}.")
        if self.covariates is not None:
            stated = [
                f"{k} {'as stated by step' if isinstance(v, list) else show(v)}"
                for k, v in self.covariates.items()
            ]
            rest = "otherwise average covariates" if stated else "average covariates"
            sentences.append(f"The plan is for {in_words([*stated, rest])}.")
        return sentences


def _iso(name: str, day: Any) -> str:
    is_date = isinstance(day, str | datetime.date | np.datetime64)
    if not is_date or pd.isna(date := pd.to_datetime(str(day), format="ISO8601", errors="coerce")):
        raise InputError(f"{name} must be a date such as 2025-06-20, not {day!r}.")
    return f"{date:%Y-%m-%d}"


def _checked_days(days: Any) -> list[Any]:
    days = (
        [day.strip() for day in days.split(",")]
        if isinstance(days, str)
        else list(days)
        if np.iterable(days)
        else [days]
    )
    if not days:
        raise InputError("open_days is empty, so nothing can be planned. Leave it out for every day.")
    if all(isinstance(day, bool | np.bool_) for day in days):
        return list(map(bool, days))
    if all(isinstance(day, numbers.Integral) for day in days):
        return sorted({whole_number("A step in open_days", day, least=0) for day in days})
    weekdays = {spelling.lower(): name for name in _WEEKDAYS for spelling in (name, name[:3])}
    return sorted(
        {weekdays.get(str(day).lower()) or _iso("Each of open_days, unless a weekday,", day) for day in days}
    )


def _checked_effort(effort: Any) -> Any:
    if not np.iterable(effort) or isinstance(effort, str):
        return positive("effort", effort)
    table = np.asarray(checks.as_table("effort", effort))
    if table.ndim > 2 or not table.size or not (np.isfinite(table) & (table > 0)).all():
        raise InputError(
            "effort must be above 0: one number, or one for each step. Close a day with open_days."
        )
    return table.tolist()


def _checked_groups(groups: Any) -> int | list[int]:
    if not np.iterable(groups):
        return whole_number("catch_groups", groups, least=2, most=_MOST_GROUPS)
    cuts = sorted({whole_number("A count in catch_groups", cut) for cut in groups})
    whole_number("The number of catch_groups", len(cuts) + 1, least=2, most=_MOST_GROUPS)
    return cuts
