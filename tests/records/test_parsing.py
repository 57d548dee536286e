"""A text that is parsed in parts gives what it gives whole."""

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.core import parallel
from bayesmdp.records import parsing

ODD_ROWS = [
    "",
    "9",
    "9,b,1,2.5,x,extra",
    '9,b,1,2.5,"two\nlines\nlong"',
    '9,b,1,2.5,"never closed',
    "9.10,b,1,2.5,x",
    "9,Ø,yes,2.5,x",
    "9,b,,,",
    "9,b,1,deep,x",
    "Total,,7,,",
]


def outcome(read, text):
    try:
        records = read(text)
    except bm.InputError as error:
        return str(error), None
    return records.reading, records.table


@pytest.mark.parametrize("odd", ODD_ROWS)
@pytest.mark.parametrize("threads", [2, 7])
def test_an_odd_row_on_or_beside_a_cut_changes_nothing(read, monkeypatch, odd, threads):
    rng = np.random.default_rng(threads)
    rows = [
        f"{n // 9},{rng.choice(['a', 'b'])},{n % 3},{n / 4},{'zyx'[n // 40] * (n < 80)}" for n in range(120)
    ]
    monkeypatch.setattr(parallel, "thread_count", lambda: threads)
    monkeypatch.setattr("bayesmdp.records.delimited.HEAD_LINES", 10)
    for at in range(59, 67):
        text = "\n".join(["A title", "trip,site,catch,depth,note", *rows[:at], odd, *rows[at:]])
        monkeypatch.setattr(parsing, "_LEAST_PART_BYTES", 10**6)
        said, table = outcome(read, text)
        monkeypatch.setattr(parsing, "_LEAST_PART_BYTES", 1)
        said_in_parts, table_in_parts = outcome(read, text)
        assert said_in_parts == said
        if table is not None:
            pd.testing.assert_frame_equal(table_in_parts, table)
