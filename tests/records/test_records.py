import csv
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmdp as bm

SITES = ["=1+1", "+x", "-y", "@z", "'=already", '<b>"é", $a$</b>']


@pytest.fixture
def records():
    table = {
        "trip": list("aaabbb"),
        "date": pd.to_datetime(["2020-01-01"] * 2 + ["2020-01-09"] + ["2021-03-01"] * 3),
        "site": ["'" + site if site.startswith("'") else site for site in SITES],
        "effort": [1 / 3, np.nan, 1.125, 2, 1e-7, 1],
        "catch": [1, 2, None, 0, 4, 5],
        "Water/Air": [-1.5, 2, 3, None, 5, 6],
        "bait": ["worm", None, "fly", "fly", "=cmd", "worm"],
    }
    return bm.read_records(table)


def test_the_summary_is_json(records):
    summary = json.loads(json.dumps(records.summary()))
    assert [summary[key] for key in ("rows", "trips", "total_catch", "steps", "rows_fitted")] == [
        6,
        2,
        12,
        10,
        4,
    ]
    assert sorted(summary["sites"]) == sorted(SITES)


def test_the_display_says_what_was_not_fitted_and_keeps_names_as_text(records):
    assert "6 rows in 2 trips at 6 sites" in repr(records)
    assert "1 row with a blank effort" in repr(records)
    assert "<b>" not in records._repr_html_()


def test_netcdf_loses_nothing(records, tmp_path):
    records.to_dataset().to_netcdf(tmp_path / "records.nc", engine="h5netcdf")
    loaded = bm.Records.from_dataset(xr.load_dataset(tmp_path / "records.nc", engine="h5netcdf"))
    pd.testing.assert_frame_equal(loaded.table, records.table, check_exact=True)
    assert loaded.summary() == records.summary()


def test_a_saved_file_holds_no_formula_and_reads_back_the_same(records, tmp_path):
    records.save(tmp_path / "log.csv")
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert not [row[name] for row in rows for name in ("site", "bait") if row[name].startswith(tuple("=+-@"))]
    assert rows[0]["water_air"] == "-1.5"
    pd.testing.assert_frame_equal(bm.read_records(tmp_path / "log.csv").table, records.table, rtol=1e-15)


def test_a_subset_keeps_steps_and_sites(records):
    later = records.subset(records.table["step"] > 0)
    assert (later.rows, later.trips, later.sites, later.table["step"].tolist()) == (1, 1, records.sites, [8])


def test_new_catches_go_to_the_usable_rows_of_a_copy(records):
    copy = records.with_catches([9, 8, 7, 6])
    assert np.array_equal(copy.table["catch"], [9, 2, np.nan, 8, 7, 6], equal_nan=True)
    assert (copy.total_catch, records.total_catch) == (32, 12)


def test_simulated_columns_keep_their_order_of_sites():
    sites = pd.Categorical(["west", "east", "west"], ["west", "unvisited", "east"])
    records = bm.Records.from_table({"trip": [0, 1, 0], "site": sites, "catch": [True, False, True]})
    assert records.sites == ["west", "unvisited", "east"]
    assert records.table[["step", "catch"]].to_numpy().tolist() == [[0, 1], [1, 1], [0, 0]]
    assert bm.read_records(records) is records
