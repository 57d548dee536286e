"""One log, saved in many ways, always gives the same table."""

import re
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest

import bayesmdp as bm

HEADER = ["date", "site", "effort", "catch"]
ROWS = [
    [date(2020, 4, 3), "Bjørn's", 0.75, 2],
    [date(2020, 4, 3), "west bank", 1.5, 0],
    [date(2020, 4, 4), "west bank", 2.25, 1250],
    [date(2020, 4, 13), "west bank", 0.5, 7],
    [date(2020, 5, 2), "Bjørn's", 3, 1],
]


def saved(separator=",", day="%Y-%m-%d", effort=str, catch=str, cell=str, rows=ROWS):
    lines = [HEADER, *([d.strftime(day), site, effort(e), catch(c)] for d, site, e, c in rows)]
    return "".join(separator.join(map(cell, line)) + "\n" for line in lines)


def comma(number):
    return str(number).replace(".", ",")


def quoted(text):
    return f'"{text}"'


CLEAN = saved()
BODY = CLEAN.partition("\n")[2]
VARIANTS = {
    **{f"separator {mark!r}": saved(mark) for mark in [";", "\t", "|", ", ", " ; "]},
    **{codec: CLEAN.encode(codec) for codec in ["utf-8-sig", "utf-16", "cp1252"]},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ["\r", "\r\n", "\r\r\n", "\n\n", ",\n"]},
    **{
        f"dates {day}": saved(day=day, cell=quoted)
        for day in [
            *["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%d%b%Y", "%d %B %Y"],
            *["%B %d, %Y", "%a %d %b %Y", "%Y-%m-%d 23:59", "%Y-%m-%dT23:30:00-08:00", "%m/%d/%Y 6:05 PM"],
        ]
    },
    "spaces, as R writes": saved(" ", cell=quoted),
    "decimal commas": saved(";", effort=comma),
    "quoted decimal commas": saved(effort=comma, cell=quoted),
    "thousands commas": saved(catch="{:,}".format, cell=quoted),
    "thousands points": saved(";", effort=comma, catch=lambda c: f"{c:,}".replace(",", ".")),
    "thousands spaces": saved(";", effort=comma, catch=lambda c: f"{c:,}".replace(",", "\u00a0")),
    "exponents": saved(effort="{:e}".format, catch="{:.1f}".format),
    "clock times": saved(effort=lambda e: f"{int(e)}:{int(e % 1 * 60):02}"),
    "minutes": saved(effort=lambda e: f"{e * 60:.0f} min"),
    "hours and minutes": saved(effort=lambda e: f"{int(e)}h{int(e % 1 * 60):02}"),
    "serial dates": re.sub(
        r"2020-\S{5}", lambda d: str((date.fromisoformat(d[0]) - date(1899, 12, 30)).days), CLEAN
    ),
    "headers": "DATE , Site,Effort (hours),Catch [n]\n" + BODY,
    "letter case of a site": CLEAN.replace("west bank", " West  Bank.", 1),
    "curly apostrophe": CLEAN.replace("'", "\u2019", 1),
    "title": "Catch report, spring 2020\n# Exported: today\n\n" + CLEAN,
    "title in cells": "Catch,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + saved(";"),
    "units row": CLEAN.replace("catch\n", "catch\n,,hours,fish\n"),
    "total": CLEAN + "Total,,8,1260\n",
    "total without a word": CLEAN + ",,8,1260\n",
    "subtotals": CLEAN.replace("2020-04-13", "Week 14,,,1252\n2020-04-13") + "The rest,,,8\n",
    "a day's total among time stamps": saved(day="%Y-%m-%d 10:00") + "2020-05-02 Total,,3,1\n",
    "footnote": CLEAN + "\nSource: the club's log\n",
    "pasted together": CLEAN.replace("2020-04-13", ",".join(HEADER) + "\n2020-04-13"),
    "unsorted": saved(rows=[ROWS[at] for at in (4, 0, 3, 1, 2)]),
    "no last line end": CLEAN.rstrip(),
}


def assert_is_the_log(records):
    table = records.table
    assert list(table) == ["trip", "step", "site", "catch", "effort", "date"]
    assert table.assign(date=table["date"].dt.date)[HEADER].to_numpy().tolist() == ROWS
    assert table["step"].tolist() == [0, 0, 1, 10, 29]


@pytest.mark.parametrize("name", VARIANTS)
def test_text_files_with_every_line_accounted_for(read, name):
    records = read(VARIANTS[name])
    assert_is_the_log(records)
    lines = (VARIANTS[name] if isinstance(VARIANTS[name], str) else CLEAN).splitlines()
    assert 1 + records.rows + sum(rows["count"] for rows in records.summary()["left_out"]) == len(lines)


def workbook(path, merged=None, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    if merged:
        page.merge_cells(merged)
    book.save(path / "log.xlsx")
    return path / "log.xlsx"


def test_a_formulas_error_in_a_workbook_is_no_blank(tmp_path):
    with pytest.raises(bm.InputError, match="row 3: catch is '#DIV/0!'"):
        bm.read_records(workbook(tmp_path, log=[["site", "catch"], ["a", 1], ["a", "#DIV/0!"], ["b", 0]]))
    records = bm.read_records(workbook(tmp_path, log=[["site", "catch"], ["a", 1], ["a", "#N/A"], ["b", 0]]))
    assert records.table["catch"].isna().tolist() == [False, True, False]


def test_a_workbook_with_notes_a_title_times_and_merged_dates(tmp_path):
    rows = [[None, d, site, time(int(e), int(e % 1 * 60)), c] for d, site, e, c in ROWS]
    rows[2][1], rows[3][4] = datetime(2020, 4, 4, 18, 30), "7"
    log = [["Spring"], [], [None, *HEADER], *rows, [None, "Total", None, None, 1260]]
    records = bm.read_records(workbook(tmp_path, "B4:B5", notes=[["Kept by the club"]], log=log))
    assert_is_the_log(records)
    assert "Skipped row 9: a subtotal." in records.warnings


def test_two_sheets_of_records_need_a_choice(tmp_path):
    path = workbook(tmp_path, spring=[HEADER, *ROWS], autumn=[HEADER[1:], ROWS[0][1:]])
    with pytest.raises(bm.InputError, match="spring and autumn"):
        bm.read_records(path)
    assert_is_the_log(bm.read_records(path, sheet="spring"))
    with pytest.raises(bm.InputError, match="no sheet 'winter'"):
        bm.read_records(path, sheet="winter")


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.astype(str),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.set_index("date"),
        lambda frame: frame.set_index(["site", "date"]),
        lambda frame: frame.set_axis([7] * 5),
        lambda frame: frame.assign(date=(frame["date"] + pd.Timedelta("23h")).dt.tz_localize("America/Nome")),
        lambda frame: frame.assign(effort=pd.to_timedelta(frame["effort"], "h")),
        lambda frame: frame.to_dict("list"),
    ],
)
def test_frames_are_read_and_left_alone(change):
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"date": "datetime64[ns]"})
    source = change(frame.copy())
    assert_is_the_log(bm.read_records(source))
    assert repr(source) == repr(change(frame))


BBH = {"date": "date.start", "site": "stratum", "effort": "soak.min", "catch": "chinook"}


@pytest.mark.parametrize(
    ("name", "columns", "rows", "total", "not_fitted"),
    [
        ("as-saved/AlbionTestData_2011.csv", None, 176, 1848, {}),
        ("as-saved/AlbionTestData_2015.csv", None, 153, 2034, {}),
        ("as-saved/BBH_2018_06_12.csv", BBH, 98, 413, {"a blank effort": 23}),
        ("kuskokwim.csv", None, 7485, 66570, {"a blank catch": 1, "a blank effort": 42}),
        ("people.csv", None, 3520, 2318, {"a blank catch": 23}),
    ],
)
def test_real_files(shared, name, columns, rows, total, not_fitted):
    summary = bm.read_records(shared / "data" / name, columns).summary()
    assert (summary["rows"], summary["total_catch"], summary["not_fitted"]) == (rows, total, not_fitted)


def test_a_stock_with_other_headers_is_the_tidy_one(shared):
    as_saved, tidy = (
        bm.read_records(shared / "data" / name) for name in ("as-saved/pol_albacore.txt", "albacore.csv")
    )
    pd.testing.assert_frame_equal(as_saved.table, tidy.table)
