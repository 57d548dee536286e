import numpy as np
import pytest

import bayesmdp as bm


def column(records, name):
    return records.table[name].tolist()


def test_without_a_time_each_row_is_a_step_and_trips_stay_as_listed(read):
    records = read("trip,catch\nz,1\na,0\nz,\nz,Yes\na,no\n")
    assert column(records, "trip") == list("zzzaa")
    assert column(records, "step") == [0, 1, 2, 0, 1]
    assert np.array_equal(column(records, "catch"), [1, np.nan, 1, 0, 0], equal_nan=True)


def test_steps_sort_rows_share_values_and_keep_gaps(read):
    records = read("trip,step,site,catch\n10,7,b,1\n9,5,a10,2\n10,3,a9,3\n9,5,b,4\n10,1000003,b,5\n")
    assert column(records, "catch") == [2, 4, 3, 1, 5]
    assert column(records, "step") == [0, 0, 0, 4, 1_000_000]
    assert records.sites == ["a9", "a10", "b"]


def test_trips_follow_their_dates(read):
    assert column(read("trip,date,catch\na,2021-01-05,1\nb,2020-01-05,2\n"), "trip") == ["b", "a"]


def test_rows_without_effort_count_but_are_not_fitted(read):
    records = read("effort,catch\n2,1\n,5\n0,0\n1,\n")
    assert (records.rows, records.total_catch, records.usable.index.tolist()) == (4, 6, [0])
    assert records.summary()["not_fitted"] == {"a blank catch": 1, "a blank effort": 1, "no effort": 1}


def test_in_a_single_column_an_empty_row_is_a_blank_catch(read):
    records = read("My log\ncatch\n1\n\n0\n\n\n")
    assert (records.rows, records.usable["step"].tolist()) == (3, [0, 2])


def test_labels_keep_their_spelling_even_far_down(read):
    assert read("site,catch\n007,1\n1.1,0\n1.10,0\n").sites == ["1.1", "1.10", "007"]
    assert read("site,catch\n" + "1,0\n" * 300 + "1.1,0\n1.10,0\n1.0,0\n").sites == ["1", "1.1", "1.10"]


@pytest.mark.parametrize("repeats", [5, 400_000])
def test_labels_that_recur_keep_their_spelling(read, repeats):
    assert read("site,catch\n" + "007,1\n1.1,0\n1.10,0\n" * repeats).sites == ["1.1", "1.10", "007"]
    assert read("site,catch\n" + "07,1\n7,0\n" * repeats + "bay,0\n").table["site"].nunique() == 3


def test_amounts_that_recur_are_not_taken_to_have_decimal_points(read):
    rows = "1.200;1\n900;1\n" * 5
    assert read("effort;catch\n" + rows, decimal=",").table["effort"].sum() == 10_500
    with pytest.raises(bm.InputError, match="thousands or decimals"):
        read("effort;catch\n" + rows)


def test_text_far_below_numbers_leaves_their_decimal_commas_alone(read):
    records = read("effort;catch\n" + "1,125;1\n0,5;0\n" * 140_000 + "1.200,5;yes\n")
    assert records.table["effort"].sum() == 140_000 * 1.625 + 1200.5


def test_columns_name_roles_and_the_displaced_column_is_kept(read):
    records = read(
        "Catch,Chinook,Net Length,year\n9,1,50,2001\n8,2,,2001\n", {"catch": "chinook", "trip": "year"}
    )
    assert (column(records, "catch"), column(records, "trip")) == ([1, 2], ["2001", "2001"])
    assert records.covariates == ["catch_unused", "net_length"]


def test_a_date_can_be_kept_from_its_role(read):
    text = "trip,date,catch\na,2020-05-01,1\na,2020-05-01,0\n"
    assert "single step" in read(text).warnings[0]
    assert column(read(text, {"date": None}), "step") == [0, 1]
    assert column(read(text, {"trip": "date"}), "step") == [0, 1]


def test_year_month_and_day_make_a_date(read):
    assert column(read("year,month,day,catch\n2020,2,28,1\n2020,Mar,1,0\n"), "step") == [0, 2]


def test_a_year_beside_a_date_may_be_blank_or_a_season(read):
    records = read("year,date,catch\n2019/20,2020-01-01,1\n,2020-01-03,0\n")
    assert column(records, "step") == [0, 2]


def test_two_digit_years_lie_in_the_past(read):
    assert column(read("date,catch\n31-Dec-68,1\n1-Jan-69,2\n"), "step") == [0, 1]


def test_a_stock_keeps_what_its_family_must_refuse(read):
    records = read("Year,Catch (t),INDEX,Index 2\n1990,1.5,,3\n1990,,2,\n1993,2,1,\n")
    assert column(records, "year") == [1990, 1990, 1993]
    assert records.table[["catch", "index", "index_2"]].isna().sum().tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "site,catch\nTotal Creek,1\nMean Creek,1\nTotal Creek,2\n",
        "notes,site,catch\ntotal washout,a,0\n,a,2\nabove average,b,2\n",
        "date,catch,notes\n2020-01-01,1,\n2020-01-02,2,3 in total\n2020-01-03,1,\n",
        'site,catch,notes\na,1,"cold, wet\nand windy"\nb,1,\na,2,5" mesh\n',
    ],
)
def test_real_rows_are_not_mistaken_for_others(read, text):
    assert (read(text).rows, read(text).total_catch) == (3, 4)


@pytest.mark.parametrize(
    "text",
    [
        "catch\n" + "1\n0\n" * 12 + "12\n",
        "step,catch,note\n1,2,\n1,3,\n1,5,day total\n2,3,\n2,4,\n2,7,day total\n",
    ],
)
def test_rows_that_add_up_the_others_are_subtotals(read, text):
    assert read(text).total_catch == 12


def test_each_number_that_reads_only_one_way_is_read_so():
    assert column(bm.read_records({"catch": [1.125, "2,5", "3,5", "0,5"]}), "catch") == [1.125, 2.5, 3.5, 0.5]


def test_headings_between_rows_are_neither_trips_nor_sites(read):
    assert read("trip,site,catch\nTrip 1,,\n1,a,1\nTrip 2,,\n2,a,1\n").trips == 2
    assert read("site,catch\nfar bank,\nfar bank,1\nAfter lunch,\nb,0\n").sites == ["b", "far bank"]


def test_columns_aligned_with_spaces(read):
    assert read(" year  catch \n 1990    1.5 \n 1991   12.5\n").total_catch == 14


def test_a_time_of_day_is_not_a_year(read):
    assert "year" not in read("time,catch\n1830,1\n1900,0\n").table


def test_subtotals_as_a_spreadsheet_inserts_them(read):
    records = read("trip,site,catch\na,x,1\na,y,1\na Total,,2\nb,x,3\nTotal for b,,3\nGrand Total,,5\n")
    assert records.summary()["left_out"] == [{"reason": "a subtotal", "count": 3, "rows": [4, 6, 7]}]


@pytest.mark.parametrize(
    ("text", "options", "name", "expected"),
    [
        ("date,catch\n03/04/2020,1\n04/04/2020,1\n", {"dayfirst": True}, "step", [0, 1]),
        ("date,catch\n03/04/2020,1\n04/04/2020,1\n", {"dayfirst": False}, "step", [0, 31]),
        ("date,catch\n2020-04-03,1\n2020-04-05,1\n", {"dayfirst": True}, "step", [0, 2]),
        ("effort;catch\n1.200;1\n900;1\n", {"decimal": ","}, "effort", [1200, 900]),
        ("effort;catch\n1.200;1\n900;1\n", {"decimal": "."}, "effort", [1.2, 900]),
    ],
)
def test_options_settle_what_a_file_leaves_open(read, text, options, name, expected):
    assert column(read(text, **options), name) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("location,catch\na,1\n", "location as the site"),
        ("site,catch\nLeft,1\nleft,1\nleft,0\n", "'Left' as 'left'"),
        ("date,catch\n6/12/2018,1\n", "does not show the order of day and month"),
        ('effort,catch\n"1,200",1\n', "1,200 was read as separating thousands"),
        ("depth,catch\n" + "3,1\n" * 9 + "about 4,0\n", "row 11 has 'about 4' among its numbers"),
        ("site,effort,catch\na,,1\n", "effort is empty"),
        ("trip,catch\n1,1\n1,0\n#REF!,1\n", "#REF!"),
    ],
)
def test_what_was_assumed_is_said(read, text, warning):
    try:
        said = "\n".join(read(text).warnings)
    except bm.InputError as error:
        said = str(error)
    assert warning in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "does not start with a table"),
        ("site,catch\n", "no rows below its header"),
        ("site,catch\na,\n", "no catch in any row"),
        ("site,fish\na,1\n", "no column 'catch'. Its columns are 'site' and 'fish'"),
        ("catch (kg),catch (n)\n1,2\n", "could each be the catch"),
        ("catch,Catch\n1,2\n", "could each be the catch"),
        ("site,catch\na,1\nb,two\n", "row 3: catch is 'two'"),
        ("site,catch\na,1\nb,-\n", "row 3: catch is '-'"),
        ("catch,site\n1,a\nabout 4,\n", "row 3: catch is 'about 4'"),
        ("site,catch\na,inf\n", "row 2: catch is 'inf'"),
        ("Title\n\nyear,catch\n1990,1\n1991,-2\n", r"row 5 \(1991\): catch is '-2'. It cannot be negative"),
        ("effort,catch\n1,1\n0,2\n", "row 3: effort is '0'. A catch takes some effort"),
        ("effort,catch\n0:45,1\n45,2\n", "row 3: effort is '45'.*unit is unclear"),
        ("effort;catch\n1.200;1\n900;1\n", "row 2: effort is '1.200'.*thousands or decimals"),
        ("site,catch\na,0\n,0\n,1\n,0\nb,1\n,1\n", "row 3 and 3 more: site is blank"),
        ("step,catch\n1,1\n2.5,0\n", "row 3: step is '2.5'"),
        ("date,catch\n03/04/2020,1\n04/04/2020,1\n", "row 2: date is '03/04/2020'.*order of day and month"),
        ("date,catch\n13/04/2020,1\n14/04/2020,1\n04/15/2020,1\n", "row 4: date is '04/15/2020'.*day first"),
        ("date,catch\n2020-01-01,0\n2020-02-30,0\n2020-03-01,1\n", "row 3: date is '2020-02-30'"),
        ("date,catch\n2020-01-01,1\n0202-01-02,0\n", "row 3: date is '0202-01-02'"),
        ("date,step,catch\n2020-01-01,1,0\n2020-01-01,2,0\n2020-01-02,1,1\n", "make each day a trip"),
        ("year,catch\n1990,15,9\n1991,16,2\n", "row 2 has more cells than the header"),
        ("Title\nyear,catch\n" + "1990,1\n" * 300 + "1991,16,2\n", "row 303 has more cells than the header"),
        ('site,catch\na,1\n",0\nb,1\n', "row 3 has a quotation mark that is never closed"),
        ('site,catch\na,1\n",0\nb,1\n",1\n', "row 3 has a quotation mark that runs into later rows"),
        ("site effort catch\na 1 2\nb  3\nc 1 2\nd 1 2\n", "row 3 ends in a blank"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not a text file"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_refusals_name_the_row_and_the_cause(read, text, message):
    with pytest.raises(bm.InputError, match=f"log.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([1, 0], {}, "path of a file or a DataFrame"),
        ({"catch": [1], "site": ["a", "b"]}, {}, "do not make a table"),
        ({"catch": [1]}, {"columns": {"efort": "catch"}}, "no role 'efort'"),
        ({"catch": [1]}, {"columns": {"site": "spot"}}, "no column 'spot'"),
        ({"catch": [1]}, {"columns": "catch"}, "must look like"),
        ({"catch": [1]}, {"decimal": ";"}, "decimal must be"),
        ({"catch": [1]}, {"dayfirst": "no"}, "dayfirst must be"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.read_records(source, **options)
