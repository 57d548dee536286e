"""Each plot draws the numbers of the result that it was given, on the axes that it was given."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import bayesmdp as bm
from bayesmdp.checks.calibration import Calibration
from bayesmdp.core.plot_style import as_text
from bayesmdp.report.shapes import density
from tests.examples import lake, tiger

plots = bm.plots


@pytest.fixture
def ax():
    return pyplot.subplots()[1]


@pytest.fixture(scope="module")
def two_lakes():
    return bm.Ensemble([lake(p_high=0.2), lake(p_high=0.8)], parameters={"p_high": [0.2, 0.8]})


def intervals(ax):
    """The middle and the two ends of each row."""
    bars, dots = ax.collections
    return np.column_stack([dots.get_offsets()[:, 0], np.array(bars.get_segments())[:, :, 0]])


def test_every_plot_is_gathered_takes_an_ax_and_is_in_the_manual():
    package = Path(plots.__file__).parents[1]
    lines = [line for file in package.rglob("*.py") for line in file.read_text(encoding="utf-8").splitlines()]
    assert (
        sorted(line[4:].partition("(")[0] for line in lines if line.startswith("def plot_")) == plots.__all__
    )
    manual = (Path(__file__).parents[2] / "docs" / "plots.md").read_text(encoding="utf-8")
    for name in plots.__all__:
        assert "ax" in inspect.signature(getattr(plots, name)).parameters
        assert f"`{name}`" in manual


def test_the_outline_of_draws_is_their_density_and_stops_at_a_bound():
    rng = np.random.default_rng(1)
    values, heights = density(rng.normal(size=20_000))
    assert heights == pytest.approx(stats.norm.pdf(values) / stats.norm.pdf(0), abs=0.04)
    values, heights = density(rng.exponential(size=20_000))
    assert (values[0] > 0, heights.argmax()) == (True, 0)
    assert density(np.full(10, 2.0))[0][1] == 2


def test_the_posterior_shades_each_interval_and_divides_a_single_ax(awkward_analysis, ax):
    fit, figure = awkward_analysis.fit, ax.figure
    panels = plots.plot_posterior(fit, truth={"p_low": 0.1}, prob=0.5, ax=ax)
    assert panels == figure.axes
    for panel, (name, row) in zip(panels, fit.summary(0.5).iterrows(), strict=True):
        shaded = panel.collections[0].get_paths()[0].vertices[:, 0]
        assert (panel.get_xlabel(), shaded.min(), shaded.max()) == (name, row["lower"], row["upper"])
        assert len(panel.lines) == 1 + (name == "p_low")


def test_the_hidden_state_is_that_of_the_whole_fit(awkward_analysis, ax):
    fit, trip = awkward_analysis.fit, "$^3$<i>"
    assert plots.plot_hidden_state(fit, trip, ax=ax) is ax
    outline = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].max()
    assert outline.to_numpy() == pytest.approx(fit.family.hidden_path(fit).loc[trip].iloc[:, 0], abs=0.02)


def test_forecast_checks_put_the_records_beside_the_interval(awkward_analysis):
    zeros, *_ = plots.plot_forecasts(awkward_analysis.fit)
    row = awkward_analysis.fit.check("zeros").table.iloc[0]
    assert zeros.lines[0].get_xdata() == [row["recorded"]]
    assert zeros.collections[0].get_segments()[0][:, 0].tolist() == [row["lower"], row["upper"]]


def test_ranks_leave_the_band_only_when_they_are_not_uniform(ax):
    even = (np.arange(100) + 0.5) / 100
    plots.plot_ranks(
        Calibration(pd.DataFrame(), pd.DataFrame({"right": even, "wrong": even**2}), 0.9, 0), ax=ax
    )
    limit = ax.patches[0].get_height() / 2
    assert limit == pytest.approx(stats.kstwo.ppf(0.95, 100), rel=0.01)
    assert [np.abs(line.get_ydata()).max() < limit for line in ax.lines] == [True, False]


def test_the_plots_of_a_comparison_show_its_table_and_can_be_drawn_with_any_names(awkward_analysis):
    comparison = awkward_analysis.comparison
    returns, gains = plots.plot_comparison(comparison), plots.plot_differences(comparison, "optimal")
    trips = plots.plot_trip_returns(comparison)
    assert intervals(returns).tolist() == comparison.table[["mean", "lower", "upper"]].to_numpy().tolist()
    assert intervals(gains)[0].tolist() == list(comparison.difference("stay", "optimal")[:3])
    assert [line.get_xdata().mean() for line in trips.lines] == pytest.approx(
        comparison.table["mean"], abs=0.3
    )
    for one in (returns, gains, trips):
        one.figure.canvas.draw()
        assert "in 20 steps" in one.get_xlabel()


def test_a_sweep_is_drawn_in_the_order_of_its_values(two_lakes, ax):
    swept = bm.sweep({"stay": bm.Stay(), "0.3": bm.Threshold(0.3)}, two_lakes, horizon=[8, 2, 4])
    stay, _ = plots.plot_sweep(swept, ax=ax).lines
    assert stay.get_xydata() == pytest.approx(np.array([[2, 0.6], [4, 1.2], [8, 2.4]]))
    assert not plots.plot_sweep(swept, gain=True).lines[0].get_ydata().any()


def test_information_ends_with_perfect_knowledge(two_lakes, ax):
    information = bm.value_of_information(two_lakes, horizon=10)
    table = information.by_trips([1, 3])
    assert intervals(plots.plot_information(information, table, ax=ax))[:, 0].tolist() == [
        *table["value"],
        information.perfect,
    ]
    assert [label.get_text() for label in ax.get_yticklabels()][:2] == ["1 trip more", "3 trips more"]


def test_a_trip_moves_just_after_its_belief_falls_below_the_threshold():
    trips = bm.simulate(bm.Threshold(0.3), lake(), 200, trips=3, seed=1)
    _, belief, angler, catches = plots.plot_trip(trips, 2, threshold=0.3)
    steps, beliefs = belief.lines[0].get_xydata()[:-1].T
    assert len(moves := angler.lines[-1].get_xdata())
    assert moves.tolist() == (steps[beliefs < 0.3] + 0.5).tolist()
    assert len(catches.collections[0].get_segments()) == trips.observations[2].sum()


def test_the_best_threshold_is_marked():
    assert plots.plot_thresholds(lake()).lines[1].get_xydata()[0] == pytest.approx([0.3, 22.221], abs=1e-3)
    assert plots.plot_thresholds(lake(switch_cost=5)).texts[0].get_text() == "best: never move"


def test_bad_input_is_refused(awkward_analysis):
    fit = awkward_analysis.fit
    refusals = {
        "no parameter 'p_move'": lambda: plots.plot_posterior(fit, "p_move"),
        "has 3 panels": lambda: plots.plot_posterior(fit, ax=pyplot.subplots(2)[1]),
        "no trip '99'": lambda: plots.plot_hidden_state(fit, 99),
        "no forecast checks": lambda: plots.plot_forecasts([]),
        "trips on a lake": lambda: plots.plot_beliefs(bm.simulate(bm.RandomPolicy(), tiger(), 5)),
    }
    for message, call in refusals.items():
        with pytest.raises(bm.InputError, match=message):
            call()


def test_a_label_is_cut_short_and_loses_control_characters():
    assert as_text("a\x00b$cdef", 5) == "a b\\$…"
