import base64
import csv
import dataclasses
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import bayesmdp as bm
from bayesmdp.report.page import report_html, summary_png
from bayesmdp.report.rows import policy_rows, rounded


class Page(HTMLParser):
    """The tags of a page, and the text of each of its sections."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.sections, self._section = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "section":
            self._section = dict(attrs)["id"]

    def handle_data(self, data):
        if self._section:
            self.sections[self._section] = self.sections.get(self._section, "") + data

    @property
    def figures(self):
        """The words in each figure."""
        sources = (
            base64.b64decode(attrs["src"].partition(",")[2]) for tag, attrs in self.tags if tag == "img"
        )
        return [" ".join(ElementTree.fromstring(svg).itertext()) for svg in sources]


@pytest.fixture(scope="module")
def html(awkward_analysis):
    more = {
        "notes": ["Mind <the> gap."],
        "command": "bayesmdp analyze '<a>.csv'",
        "truth": {"p_stay": 0.95},
    }
    return report_html(
        dataclasses.replace(awkward_analysis, further={"More": pd.DataFrame({"<u>": [1.5]})}, **more)
    )


def test_the_conclusion_comes_first_and_whole(html, awkward_analysis):
    sections = Page(html).sections
    assert list(sections) == [
        "conclusion",
        "policies",
        "rivals",
        "estimates",
        "figures",
        "checks",
        "records",
        "repeat",
    ]
    assert all(text in sections["conclusion"] for text in awkward_analysis.conclusion)
    assert "Mind <the> gap." in sections["policies"]
    assert all(check.verdict in sections["checks"] for check in awkward_analysis.fit.checks)
    assert "640 rows in 8 trips" in sections["records"]
    assert all(text in sections["repeat"] for text in ("analyze '<a>.csv'", "seed1", bm.__version__, "pymc"))


def test_the_figures_in_the_tables_are_those_of_the_analysis(html, awkward_analysis):
    sections = Page(html).sections

    def shown(section):
        found = re.findall(r"(-?[\d.]+) (-?[\d.]+) to (-?[\d.]+)", sections[section])
        return np.array(found, dtype=float)

    columns, comparison = ["mean", "lower", "upper"], awkward_analysis.comparison
    assert shown("estimates") == pytest.approx(awkward_analysis.fit.summary()[columns].to_numpy(), abs=5e-4)
    assert shown("policies")[-2] == pytest.approx(
        comparison.table.loc["optimal", columns].to_numpy(), abs=5e-3
    )
    assert shown("policies")[-1] == pytest.approx(comparison.difference("optimal", "stay")[:3], abs=5e-3)
    assert "truth 0.95" in sections["estimates"]


def test_the_page_needs_nothing_else(html):
    addresses = [attrs[key] for _, attrs in Page(html).tags for key in ("src", "href") if key in attrs]
    assert addresses
    assert all(address.startswith("data:") for address in addresses)
    assert not re.search(r"url\(|@import", html)


def test_names_stay_text_in_the_page_and_its_figures(html):
    page = Page(html)
    assert not {tag for tag, _ in page.tags} & {"script", "a", "u", "the"}
    assert "=<script>$\\x$" in page.sections["policies"]
    assert "<b>$\\oops$" in page.sections["records"]
    assert all(name in page.figures[0] for name in ("<b>$\\oops$", "_湖 & co", "$^1$<i>"))


@pytest.mark.filterwarnings("error")
def test_saving_writes_a_picture_and_a_harmless_table_and_opens_no_figure(awkward_analysis, tmp_path):
    awkward_analysis.save(tmp_path)
    assert Image.open(tmp_path / "summary.png").convert("L").getextrema() == (0, 255)
    rows = csv.reader(io.StringIO((tmp_path / "policies.csv").read_text(encoding="utf-8-sig")))
    [name] = [row[0] for row in rows if "script" in row[0]]
    assert not name.startswith("=")
    assert pyplot.get_fignums() == []


def test_a_users_matplotlib_settings_neither_change_the_report_nor_are_changed(awkward_analysis):
    plain = report_html(awkward_analysis), summary_png(awkward_analysis)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.dpi": 5}):
        assert (report_html(awkward_analysis), summary_png(awkward_analysis)) == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_a_family_can_bring_its_own_figure(awkward_analysis, monkeypatch):
    def plot_rows(fit, ax):
        ax.set_title(f"{fit.records.rows} casts")

    monkeypatch.setattr(bm.Lake, "figures", {"All the casts.": plot_rows, **bm.Lake.figures})
    page = Page(report_html(awkward_analysis))
    assert "All the casts." in page.sections["figures"]
    assert "640 casts" in page.figures[0]


def test_a_log_with_more_parameters_than_a_page_holds_says_so():
    rng = np.random.default_rng(1)
    log = {name: rng.integers(4, size=400) for name in ("state", "action", "reward", "next_state")}
    analysis = bm.analyze(pd.DataFrame(log), model=bm.Tabular(), horizon=3, seed=1)
    page = Page(report_html(analysis))
    assert "The first 60 of 80 parameters" in page.sections["estimates"]
    assert "mean reward" in page.figures[0]
    assert summary_png(analysis).startswith(b"\x89PNG")


def test_policies_that_earn_nothing_still_get_their_rows():
    nothing = bm.MDP([[[1.0]]], [[0.0]])
    rows = policy_rows(bm.compare({"a": [0], "b": [0]}, nothing, horizon=2))
    assert [row["gain"]["text"] for row in rows] == [["0", "0", "0"]] * 2
    assert np.isfinite([row["return"]["place"] for row in rows]).all()


@pytest.mark.parametrize(
    ("values", "scale", "texts"),
    [
        ([22.2219, -1e-12], 5, ["22.22", "0.00"]),
        ([12345.6, np.nan], 900, ["12,346", ""]),
        ([5.19e-8], 1e-8, ["5.19e-08"]),
    ],
)
def test_rounding_follows_the_scale(values, scale, texts):
    assert rounded(values, scale) == texts
