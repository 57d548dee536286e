"""Logs and stock tables as their owners keep them."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.cli import main
from bayesmdp.study.study_file import as_study


@pytest.fixture
def data(shared):
    return shared / "data"


def said(records):
    return " ".join(records.warnings)


def test_a_trip_never_spans_two_subjects(data):
    table = pd.read_csv(data / "people.csv")
    by_trip, by_subject = bm.read_records(table), bm.read_records(table.rename(columns={"trip": "subject"}))
    assert by_subject.trips == len(by_subject.subjects) == 22
    pd.testing.assert_frame_equal(by_subject.table[list(by_trip.table)], by_trip.table)
    sessions = bm.read_records({"subject": list("aabb"), "session": [1, 1, 1, 1], "catch": [0, 1, 1, 0]})
    assert sessions.table["step"].tolist() == [0, 1, 0, 1]


def test_a_loss_of_minus_one_is_a_miss(data):
    records, table = bm.read_records(data / "logs/outcomes.txt"), pd.read_table(data / "logs/outcomes.txt")
    assert records.table["catch"].tolist() == (table["outcome"] > 0).tolist()
    assert records.table["site"].tolist() == table["choice"].astype(str).tolist()
    assert records.trips == table["subjID"].nunique()


def test_another_name_counts_only_where_the_roles_own_is_absent():
    records = bm.read_records({"site": list("AB"), "location": list("xy"), "catch": [0, 1], "reward": [5, 5]})
    assert (records.sites, records.total_catch) == (["A", "B"], 1)
    assert {"location", "reward"} <= set(records.covariates)


def test_rows_that_repeat_an_outings_total_are_named_and_merged(data):
    with pytest.raises(bm.InputError, match=r"1,678 rows for 385 outings.*--repeats merge"):
        bm.read_records(data / "logs/one_row_per_fish.csv")
    assert bm.read_records(data / "logs/one_row_per_fish.csv", repeats="merge").rows == 385


def test_rows_are_counted_where_there_is_no_catch():
    log = {"date": ["2020-05-01"] * 3 + ["2020-05-02"], "species": ["coho", "chum", "coho", "coho"]}
    with pytest.raises(bm.InputError, match="--repeats count"):
        bm.read_records(log)
    assert bm.read_records(log, repeats="count").table["catch"].tolist() == [3, 1]


def test_rows_with_no_site_are_left_out_and_reported(data):
    records, table = bm.read_records(data / "logs/blank_site.csv"), pd.read_csv(data / "logs/blank_site.csv")
    assert len(records.usable) == len(table.dropna()) and "a blank site" in said(records)


def test_sums_and_the_time_between_two_columns(data):
    path = data / "as-saved/BBH_2018_06_12.csv"
    table, columns = pd.read_csv(path), {"catch": "chinook+chum", "effort": "trip.end-trip.start"}
    records = bm.read_records(path, columns)
    start, end = (pd.to_timedelta(table[name] + ":00") for name in ("trip.start", "trip.end"))
    assert records.total_catch == (table["chinook"] + table["chum"]).sum()
    assert records.table["effort"].sum() == pytest.approx(((end - start).dt.seconds / 3600).sum())
    with pytest.raises(bm.InputError, match="A time of day is not an effort"):
        bm.read_records(path, {"catch": "chinook", "effort": "trip.end"})


def test_an_expression_is_never_run(tmp_path):
    with pytest.raises(bm.InputError, match="has no column"):
        bm.read_records({"a": [1]}, {"catch": f"a+open({str(tmp_path / 'made')!r}, 'w')"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["yellowfin", "anchovy_catch_only"])
def test_one_row_a_year_is_a_stock(data, name):
    records = bm.read_records(data / f"stocks/{name}.csv")
    assert as_study(None).family_for(records).name == "stock"
    assert as_study("run").family_for(records).name == "run"


def test_indices_are_found_and_a_surveys_time_is_none(data):
    cod, table = (
        bm.read_records(data / "stocks/Cod.7ek.Data.csv"),
        pd.read_csv(data / "stocks/Cod.7ek.Data.csv"),
    )
    assert len(cod.indices) == 2
    for name, own in zip(cod.indices, ["index1", "index2"], strict=True):
        np.testing.assert_allclose(cod.table[name], table[own])
        np.testing.assert_allclose(cod.table[f"{name}_time"], table[f"year.{own}"] - table["year"], atol=1e-9)
    assert len(bm.read_records(data / "stocks/roughy.csv").indices) == 2
    marlin = data / "stocks/white_marlin.csv"
    assert "--indices all" in said(bm.read_records(marlin))
    assert bm.read_records(marlin, indices="all").indices == list(pd.read_csv(marlin).columns[2:].str.lower())


def test_three_tables_make_one_stock(data, tmp_path):
    catch, cpue, se = (data / f"stocks/bigeye_{part}.csv" for part in ("catch", "cpue", "se"))
    records = bm.read_records([se, catch, cpue])
    np.testing.assert_allclose(records.table[records.indices], pd.read_csv(cpue).iloc[:, 1:])
    np.testing.assert_allclose(
        records.table[[f"{n}_cv" for n in records.indices]], pd.read_csv(se).iloc[:, 1:]
    )
    assert "by position" in said(records)
    for file in cpue, se:
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "study.toml").write_text(f'[reading]\nindex_file = "{cpue.name}"\ncv_file = "{se.name}"')
    pd.testing.assert_frame_equal(as_study(tmp_path / "study.toml").read(catch).table, records.table)


def test_cmsys_layout():
    records = bm.read_records(
        {"Stock": ["x"] * 3, "yr": [2001, 2002, 2003], "ct": [5, 6, 7], "bt": [9, 8, 7]}
    )
    assert records.is_yearly and records.table[records.indices[0]].tolist() == [9, 8, 7]


@pytest.mark.parametrize(
    ("file", "column", "value"),
    [("albacore", "year", 2204), ("albion", "catch", 1e9), ("albion", "effort", 1e-9)],
)
def test_a_value_that_would_decide_the_fit_stops_it(data, file, column, value):
    table = pd.read_csv(data / f"{file}.csv").astype({"catch": float} | {column: type(value)})
    table.loc[5, column] = value
    records = bm.read_records(table)
    assert "row 5" in said(records)
    with pytest.raises(bm.InputError, match=r"row 5.*--outliers drop"):
        as_study(None).family_for(records).fit(records)
    assert value not in bm.read_records(table, outliers="drop").table[column].to_numpy()
    kept = bm.read_records(table, outliers="keep")
    assert value in kept.table[column].to_numpy() and not kept.outliers


def test_two_readings_get_a_message_and_no_guess():
    with pytest.raises(bm.InputError, match="--column"):
        bm.read_records({"location": list("AB"), "choice": list("CC"), "catch": [0, 1]})


def test_columns_that_gain_a_role_serve_in_a_formula_and_a_pool(data):
    table = pd.read_csv(data / "logs/mice.csv").rename(columns={"subject": "mouse"}).iloc[::20]
    model = bm.Lake(formula="condition", pool="mouse").model(table)
    assert table["mouse"].nunique() in [len(names) for names in model.coords.values()]
    assert any("90-10" in str(names) for names in model.coords.values())


def test_a_cv_that_is_not_used_is_said_to_be():
    records = bm.read_records({"year": [2001, 2002], "catch": [5, 6], "index": [9, 8], "se": [2, 3]})
    assert "Unused: se" in said(records)


def test_records_name_their_file_and_not_its_folder(tmp_path):
    (tmp_path / "log.csv").write_text("catch\n1\n0\n")
    records = bm.read_records(tmp_path / "log.csv")
    assert records.source == "log.csv" and tmp_path.name not in records.to_dataset().attrs["about"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("logs/mice.csv", "40 trips at 2 sites, from 6 subjects"),
        ("logs/outcomes.txt", "-1 was read as a miss"),
        ("logs/one_row_per_fish.csv --repeats count", "1,678 rows, one for each fish, make 385 outings"),
        ("logs/blank_site.csv", "2 rows with a blank site"),
        (
            "as-saved/BBH_2018_06_12.csv --column catch=chum --column effort=trip.end-trip.start",
            "the hours between two times",
        ),
        ("stocks/anchovy_catch_only.csv", "a stock, with one row for each of 46 years, no index"),
        ("stocks/white_marlin.csv --indices all", "13 indices of abundance"),
        ("stocks/bigeye_se.csv stocks/bigeye_cpue.csv stocks/bigeye_catch.csv", "Read as one stock"),
        ("stocks/bigeye_cpue.csv", "give them together"),
    ],
)
def test_inspect_says_what_it_made_of_each_layout(data, line, words, monkeypatch, capsys):
    monkeypatch.chdir(data)
    main(["inspect", *line.split()])
    assert words in " ".join("".join(capsys.readouterr()).split())


def test_inspect_says_that_an_outlier_stops_a_fit():
    shown = str(bm.read_records({"year": [2001, 2002, 2003, 2004, 2204], "catch": [5, 6, 7, 8, 9]}))
    assert "year is '2204'" in shown and "--outliers drop" in shown


def test_inspect_prints_a_name_that_the_terminal_cannot(tmp_path):
    (tmp_path / "log.csv").write_text("site,catch\nŁeba,1\nHel,0\n", encoding="utf-8")
    command = [sys.executable, "-m", "bayesmdp", "inspect", tmp_path / "log.csv"]
    assert b"eba" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
