import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm


def records(**changes):
    table = {"year": range(2000, 2008), "catch": np.arange(10.0, 18), "index": np.linspace(2, 1, 8)}
    table = pd.DataFrame(table).astype(object)
    for column, (row, value) in changes.items():
        table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (records(year=(4, 2003)), "more than one row for 2003"),
        (records().drop(index=3), "no row for 2003"),
        (records().drop(index=[2, 3, 4]), "no row for 2002 to 2004"),
        (records(catch=(5, -1)), "2005"),
        (records(index=(6, -999)), "index is -999.* in 2006"),
        (records(index=(1, "low")), "2001"),
        (records().assign(index_2=0), "index_2 is never above zero"),
        (records().drop(columns="year"), "no year column"),
        (records().drop(columns="index"), "no index.*depletion=Beta"),
        (records().assign(catch=0), "no catch above zero"),
    ],
)
def test_faulty_records_are_refused_by_year(table, message):
    with pytest.raises(bm.InputError, match=message):
        bm.Stock().fit(table)


def test_rows_may_come_in_any_order_and_indices_may_skip_years():
    table = records(index=(3, None)).assign(index_2=[None] * 5 + [7, 8, 9], index_3=None, index_cv=0.2)
    series = bm.Stock().series(bm.read_records(table[::-1]))
    assert series.names == ("index", "index_2")
    assert series.years.tolist() == list(range(2000, 2008))
    assert series.seen.sum(axis=0).tolist() == [7, 3]


def test_rules_follow_the_longest_of_the_indices_that_run_latest():
    table = records(index=(7, None)).assign(index_2=[None] * 6 + [8, 9], index_3=[None] * 4 + [6, 7, 8, 9])
    assert bm.Stock().series(bm.read_records(table)).current_index == "index_3"


def test_any_column_can_be_named_as_an_index():
    table = bm.read_records(records().rename(columns={"index": "Spring Survey"}))
    assert bm.Stock(indices=["Spring Survey"]).series(table).seen.sum() == 8
    with pytest.raises(bm.InputError, match="no column 'autumn'"):
        bm.Stock(indices=["autumn"]).series(table)


@pytest.mark.parametrize(
    "options",
    [
        {"production": "ricker"},
        {"shape": 1.5},
        {"production": "pella-tomlinson", "shape": -1},
        {"initial_depletion": 0},
        {"indices": "index"},
        {"scenarios": ["fox"]},
        {"scenarios": {"a": {"weight": 0}}},
        {"scenarios": {"a": {"lag": 2}}},
        {"scenarios": {"a": {"production": "ricker"}}},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(bm.InputError):
        bm.Stock(**options)


@pytest.mark.parametrize(("time", "last_year"), [(0.2, 2006), (0.9, 2007)])
def test_a_survey_after_the_last_catch_opens_or_closes_its_year(time, last_year):
    series = bm.Stock().series(bm.read_records(records(catch=(7, None)).assign(index_time=time)))
    assert (series.years[-1], series.seen.sum(), series.missing[-1]) == (last_year, 8, last_year == 2007)
