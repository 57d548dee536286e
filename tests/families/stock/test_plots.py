import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayesmdp as bm
from bayesmdp.families.stock import Retrospective, kobe, plots, trajectory
from tests.stock_examples import flexible_fit, usual_fit


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def test_biomass_is_drawn_against_bmsy(ax):
    assert plots.plot_biomass(usual_fit(), "depletion", ax=ax) is ax
    assert ax.lines[0].get_ydata() == pytest.approx(trajectory(usual_fit())["depletion"].to_numpy())
    assert lines(ax)["Bmsy"].get_ydata() == pytest.approx([0.5, 0.5])
    with pytest.raises(bm.InputError, match="Choose from biomass"):
        plots.plot_biomass(usual_fit(), "size")


def test_an_index_is_drawn_over_its_own_years(ax):
    recorded = lines(plots.plot_index(flexible_fit(), "index_2", ax=ax))["Recorded"]
    np.testing.assert_allclose(recorded.get_ydata(), flexible_fit().records.table["index_2"][12:])


def test_indices_in_different_units_share_the_scale_of_the_biomass(ax):
    drawn = lines(plots.plot_indices(flexible_fit(), ax=ax))
    for name in ("index", "index_2"):
        assert np.nanmean(drawn[name].get_ydata() / drawn["Fitted"].get_ydata()) == pytest.approx(1, abs=0.1)


def test_the_kobe_plot_writes_each_chance_in_its_corner(ax):
    corners = {
        (t.get_ha(), "top" if t.get_position()[1] > 1 else "bottom"): t.get_text()
        for t in plots.plot_kobe(usual_fit(), ax=ax).texts
    }
    assert corners["left", "top"] == f"Red: both {kobe(usual_fit())['both']:.0%}"
    assert corners["left", "bottom"] == f"Yellow: overfished {kobe(usual_fit())['overfished']:.0%}"


def test_a_larger_catch_projects_a_smaller_stock(ax):
    drawn = lines(plots.plot_projections(usual_fit(), [100, 400], years=5, ax=ax))
    assert drawn["Catch 100"].get_ydata()[-1] > drawn["Catch 400"].get_ydata()[-1]


def test_each_retrospective_line_ends_in_its_last_year(ax):
    path = trajectory(usual_fit())
    paths = pd.concat({2020: path, 2019: 1.1 * path.loc[:2020]}, names=["last_year"])
    plots.plot_retrospective(Retrospective(paths, pd.DataFrame({"biomass": {2019: 0.1}})), ax=ax)
    assert lines(ax)["To 2019"].get_xdata()[-1] == 2019
    assert ax.texts[0].get_text() == "Mohn's rho 0.10"


def test_a_policy_with_no_formula_is_drawn_from_what_it_does(ax):
    ensemble = usual_fit().ensemble(4)
    bound = bm.HarvestRate(0.2).bind(ensemble.mean())
    plain = bm.Controller(bound.action, bound.successor, bound.start)
    drawn = lines(plots.plot_harvest_rules({"rule": bound, "plain": plain}, ensemble, ax=ax))
    for line in drawn.values():
        assert line.get_ydata() == pytest.approx(0.2 * line.get_xdata(), abs=80)


def test_the_trade_off_puts_yield_against_risk(ax):
    comparison = bm.compare({r"$\oops$": bm.HarvestRate(0.4)}, usual_fit().ensemble(4), horizon=20)
    point, measures = (
        plots.plot_trade_off(comparison, ax=ax).lines[0].get_xydata()[0],
        comparison.measures.iloc[0],
    )
    assert point == pytest.approx([100 * measures["risk"], measures["yield"]])
