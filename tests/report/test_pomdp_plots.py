from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayesmdp as bm
from bayesmdp.report.pomdp_plots import plot_belief_value, plot_policy_graph
from tests.examples import lake, random_pomdp, tiger


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_tigers_value_is_drawn_by_action(ax):
    assert plot_belief_value(bm.solve(tiger()), ax=ax) is ax
    listen, left, right = (line.get_ydata() for line in ax.lines)
    assert listen[500] == pytest.approx(19.371368, abs=1e-3)
    assert left[0] == right[-1] == pytest.approx(10 + 0.95 * 19.371368, abs=1e-3)
    assert np.isnan([listen[0], left[500], right[500]]).all()


def test_the_lakes_value_lies_between_its_first_states(ax):
    plot_belief_value(bm.solve(lake(), horizon=10), steps_left=1, ax=ax)
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([0.108, 0.292])


def test_the_tigers_graph_has_every_node_and_arrow(ax):
    plot_policy_graph(bm.solve(tiger()), ax=ax)
    assert [len(nodes.get_offsets()) for nodes in ax.collections] == [3, 1, 1, 1]
    assert sorted(arrow.get_linestyle() for arrow in ax.patches) == ["dashed"] * 5 + ["solid"] * 5


def test_many_observations_are_written_on_the_arrows(ax):
    plot_policy_graph(bm.solve(random_pomdp(0, actions=1, observations=5)), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["any"]


def test_a_large_graph_is_cut_short_and_names_stay_text(ax):
    plain = lake(discount=0.95)
    tables = plain.transition, plain.observation, plain.expected_reward, 0.95, plain.initial
    named = bm.POMDP(*tables, actions=["$^^$", "_b"], observations=[r"$\miss$", "catch"])
    plot_policy_graph(bm.solve(named), max_nodes=60, ax=ax).figure.savefig(BytesIO())
    assert ax.get_title().startswith("The first 60 of") and len(ax.get_legend().get_texts()) == 4


def test_what_cannot_be_drawn_is_refused(ax):
    baseline = bm.solve(random_pomdp(0), method="qmdp")
    for plot, given, message in [
        (plot_policy_graph, baseline, "no graph"),
        (plot_belief_value, baseline, "two states"),
        (plot_belief_value, tiger(), "solution or its policy"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            plot(given, ax=ax)
