"""The few values that stand far from all the rest, as a slip of the hand does."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Bools, Floats
from bayesmdp.core.display import show
from bayesmdp.records.roles import Roles
from bayesmdp.records.sheet import Sheet

# The column that says why a row stops a fit. No header has such a key.
OUTLIER = "(outlier)"
_FEWEST_OTHERS = 3


def judged(
    sheet: Sheet, roles: Roles, rows: pd.DataFrame, indices: Sequence[str], outliers: str | None
) -> pd.DataFrame:
    """`rows`, with each outlier named. One that would decide a fit is kept, dropped or marked, as the user says."""
    for role, far, decides, remark in list(_outliers(rows, indices)):
        far = rows.index.isin(far)
        if far.any():
            said = f"{sheet.cite(roles.get(role) or roles['year'], far)}, {remark}."
            if decides and outliers == "drop" and role in ("date", "year"):
                sheet.leave_out(far, f"a {role} far from the rest")
                rows = rows[~far]
            elif decides and outliers == "drop":
                rows = rows.assign(**{role: rows[role].mask(far)})
                sheet.notes.append(f"Dropped, as if blank, in {said}")
            else:
                sheet.notes.append(f"{'Kept' if decides and outliers else 'Check'} {said}")
                if decides and outliers is None:
                    rows.loc[far, OUTLIER] = said
    return rows


def _outliers(rows: pd.DataFrame, indices: Sequence[str]) -> Iterator[tuple[str, pd.Index, bool, str]]:
    """For each column and side: its role, the rows, whether they would decide a fit, and what the others are."""
    for role in [name for name in ("catch", "effort", *indices) if name in rows]:
        positive = rows[role][rows[role] > 0]
        for side in (1, -1) if role == "effort" else (1,):
            logs = side * np.log(positive.to_numpy())
            far, gap, rest = _beyond_gap(logs)
            # Where catches run from ones to thousands, a tenfold gap is no surprise.
            if gap >= max(np.log(10), 2 * (spread := rest.std() if rest.size else 0)):
                outweighs = gap >= np.log(20) and logs.max() > np.logaddexp.reduce(rest)
                matters = side > 0 or (rows["catch"][positive.index[far]] > 0).any()
                decides = matters and gap >= 3 * spread and (outweighs or gap >= np.log(100))
                edge = f"{'above' if side > 0 else 'below'} {show(float(np.exp(side * rest.max())))}"
                yield role, positive.index[far], decides, f"and no ordinary row is {edge}"
    if clock := next((name for name in ("date", "year") if name in rows), None):
        times = rows[clock].to_numpy()
        years = times.astype(np.int64) / (365.25 * 86_400 if clock == "date" else 1)
        for side in (1, -1):
            far, gap, rest = _beyond_gap(side * years)
            if gap > max(np.ptp(rest) if rest.size else 0, 0.9 if clock == "date" else 5):
                decides = gap > max(10, np.ptp(rest))
                yield (
                    clock,
                    rows.index[far],
                    decides,
                    f"{show(round(float(gap), 1))} years from any ordinary row",
                )


def _beyond_gap(values: Floats) -> tuple[Bools, float, Floats]:
    """Among the highest few values: those above the widest gap, its width, and the values below it."""
    few = min(max(3, len(values) // 200), len(values) // 4, len(values) - _FEWEST_OTHERS)
    if few < 1:
        return np.zeros(len(values), bool), 0.0, values
    top = np.sort(np.partition(values, -few - 1)[-few - 1 :])
    at = int(np.argmax(np.diff(top)))
    return values > top[at], top[at + 1] - top[at], values[values <= top[at]]
