import numpy as np
import pytest
from matplotlib.figure import Figure

import bayesmdp as bm
from bayesmdp.core.plot_style import BLUE
from bayesmdp.report.plots import plot_convergence, plot_grid, plot_mdp, plot_rewards
from tests import mdp_examples as examples


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


def test_the_diagram_shows_probabilities_rewards_and_the_policy(ax):
    mdp = examples.three_state(states=[r"$\oops$", "b", "c"], actions=["x", "y", "z"])
    assert plot_mdp(mdp, bm.solve(mdp), ax=ax) is ax
    marked = {text.get_text() for text in ax.texts if text.get_color() == BLUE}
    assert marked == {"x", "0.7\n+10", "0.3", "z\n-50", "1", "y", "0.8\n+40", "0.1"}
    assert sum(getattr(text, "arrow_patch", None) is not None for text in ax.texts) == 10


def test_arrows_on_a_grid_point_towards_the_goal(ax):
    solution = bm.solve(bm.MDP(*examples.slippery_grid(3, goal=4, slip=0)))
    arrows = plot_grid(solution, (3, 3), ax=ax).collections[0]
    np.testing.assert_allclose(ax.images[0].get_array(), [[-2, -1, -2], [-1, 0, -1], [-2, -1, -2]])
    assert len(arrows.U) == 8
    assert (arrows.U * (1 - arrows.X.round()) + arrows.V * (1 - arrows.Y.round()) > 0.1).all()


def test_walls_are_left_blank(ax):
    plot_grid(bm.evaluate([0, 0, 0], examples.forest(0.9)), [[0, -1], [1, 2]], ax=ax)
    assert [text.get_text() for text in ax.texts] == ["26.2", "29.5", "33.5"]


def test_convergence_draws_each_error_bound(ax):
    solution = bm.solve(examples.three_state(), method="value_iteration")
    assert (
        plot_convergence(solution, ax=ax).lines[0].get_ydata().tolist() == solution.history["error"].tolist()
    )


def test_rewards_are_drawn_at_their_medians(ax):
    fit = bm.Tabular().fit(
        {"state": [0, 1], "action": [0, 0], "reward": [1, 5], "next_state": [1, 0]}, seed=1
    )
    medians = fit.summary()["median"][["reward[0, 0]", "reward[1, 0]"]]
    np.testing.assert_allclose(plot_rewards(fit, ax=ax).lines[0].get_ydata().astype(float), medians)


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(bm.InputError, match="at most 40 pairs"):
        plot_mdp(examples.jumping_grid())
    with pytest.raises(bm.InputError, match="25 states"):
        plot_grid(bm.solve(examples.jumping_grid()), (4, 4))
