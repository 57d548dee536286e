"""Every input gives sound records or our own error."""

import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayesmdp as bm

pytestmark = pytest.mark.filterwarnings("error")
fuzz = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

HEADERS = ["trip", "step", "site", "effort", "date", "year", "month", "day", "time", "index", "cpue", "", "x"]
ODD = [
    "",
    " ",
    "NA",
    "-1",
    "1,5",
    "1.200",
    "1e999",
    "inf",
    "9" * 30,
    "0:45",
    "2 h",
    "yes",
    "Total",
    "# x",
    "catch",
]
ODD += [
    '"',
    "a b",
    "3/4/20",
    "13.01.2020",
    "1-Apr-11",
    "2020-02-30",
    "2020-01-01T10:00Z",
    "43000",
    "é",
    "\u0663",
]
USUAL = {"date": ["2020-01-01", "2020-01-05"], "year": ["1999", "2000"], "time": ["1999", "2000"]}


@st.composite
def tables(draw, odd_cells):
    """A sound table, with a few cells spoiled."""
    header = draw(
        st.permutations(["catch", *draw(st.lists(st.sampled_from(HEADERS), max_size=5, unique=True))])
    )
    row = st.tuples(*(st.sampled_from(USUAL.get(name, ["1", "2", "3"])) for name in header)).map(list)
    rows = draw(st.lists(row, min_size=1, max_size=5))
    for cell in draw(st.lists(odd_cells, max_size=4)):
        draw(st.sampled_from(rows))[draw(st.integers(0, len(header) - 1))] = cell
    return header, rows


def assert_sound_or_refused(read, source):
    try:
        records = read(source)
    except bm.InputError as error:
        assert str(error).startswith("The table") or "log.csv" in str(error)
        return
    table = records.table
    assert (table.groupby("trip")["step"].diff().fillna(table["step"].eq(0) - 1) >= 0).all()
    assert records.usable[["trip", "site"]].notna().all(axis=None) and (records.usable["catch"] >= 0).all()
    assert json.dumps(records.summary(), allow_nan=False) and repr(records)
    pd.testing.assert_frame_equal(bm.Records.from_dataset(records.to_dataset()).table, table)


@fuzz
@given(tables(st.sampled_from(ODD) | st.text(max_size=4)), st.sampled_from(",;\t "))
def test_spoiled_files(read, table, separator):
    header, rows = table
    assert_sound_or_refused(read, "\n".join(separator.join(row) for row in [header, *rows]))


@fuzz
@given(
    st.sampled_from([b"", b"catch\n", b"site,catch\n", b"\xff\xfe", b"\xd0\xcf\x11\xe0"]),
    st.binary(max_size=40),
)
def test_any_bytes(read, start, rest):
    assert_sound_or_refused(read, start + rest)


@given(
    tables(
        st.sampled_from([*ODD, None, pd.NA, pd.NaT, True, [1], b"x", 2j, Decimal("sNaN")])
        | st.one_of(
            st.floats(),
            st.integers(),
            st.datetimes(),
            st.timedeltas(),
            st.times(),
            st.decimals(),
        )
    )
)
def test_spoiled_frames(table):
    header, rows = table
    assert_sound_or_refused(bm.read_records, pd.DataFrame(rows, columns=header, dtype=object))
