"""The controls are moved as the browser moves them, so an error in a callback fails the test."""

import io
import sys

import numpy as np
import pytest
from PIL import Image

import bayesmdp as bm


def sites(explorer):
    """The angler's and the school's, `[trip, step]`."""
    return np.divmod(explorer.simulation.states[:, 1:], 2)


def pixels(explorer):
    return np.asarray(Image.open(io.BytesIO(explorer.image.value)))


def test_it_starts_at_the_best_threshold_of_the_usual_lake():
    explorer = bm.explore()
    assert explorer.controls["threshold"].value == 0.3
    assert explorer.expected == pytest.approx(22.221, abs=1e-3)


def test_with_the_same_luck_a_new_threshold_leaves_the_schools_path():
    explorer = bm.explore()
    angler, school = sites(explorer)
    explorer.controls["threshold"].value = 0.45
    assert np.array_equal(sites(explorer)[1], school)
    assert not np.array_equal(sites(explorer)[0], angler)
    explorer.controls["horizon"].value = 150
    assert np.array_equal(sites(explorer)[1][:, :100], school)


def test_raising_p_high_raises_the_catch_at_the_schools_site_alone():
    explorer = bm.explore(policy="stay")
    before, together = explorer.simulation.observations, np.equal(*sites(explorer))
    explorer.controls["p_high"].value = 0.6
    after = explorer.simulation.observations
    assert (after >= before).all()
    assert after[0].sum() > before[0].sum()
    assert [before[together].mean(), after[together].mean()] == pytest.approx([0.3, 0.6], abs=0.04)
    assert np.array_equal(after[~together], before[~together])


def test_the_button_draws_new_luck_and_so_does_any_move_once_luck_is_not_kept():
    explorer = bm.explore()
    first = sites(explorer)[1]
    explorer.controls["new_luck"].click()
    second = sites(explorer)[1]
    explorer.controls["same_luck"].value = False
    explorer.controls["switch_cost"].value = 0.3
    assert not np.array_equal(first, second)
    assert not np.array_equal(second, sites(explorer)[1])


def test_each_control_changes_the_picture_and_moving_it_back_leaves_no_trace():
    explorer = bm.explore()
    first = pixels(explorer)
    moves = {"p_stay": 0.9, "p_high": 0.5, "p_low": 0.2, "threshold": 0.1, "switch_cost": 1, "horizon": 30}
    for name, value in (moves | {"policy": "random"}).items():
        control = explorer.controls[name]
        old, control.value = control.value, value
        assert not np.array_equal(pixels(explorer), first), name
        control.value = old
    assert np.array_equal(pixels(explorer), first)


@pytest.mark.parametrize(("policy", "value"), [("stay", 20), ("optimal", 22.2319), ("random", 7.5)])
def test_each_policy_shows_its_known_return(policy, value):
    explorer = bm.explore(policy=policy)
    assert explorer.expected == pytest.approx(value, abs=2e-3)
    assert explorer.controls["threshold"].disabled


@pytest.mark.filterwarnings("error")
def test_the_sliders_can_go_to_their_ends_and_the_chances_stay_in_order():
    explorer = bm.explore(horizon=10)
    controls = explorer.controls
    controls["p_low"].value = 1
    assert (controls["p_high"].value, explorer.expected) == (1, pytest.approx(10))
    controls["p_high"].value = 0
    assert (controls["p_low"].value, explorer.expected) == (0, 0)
    for name, value in {"p_high": 1, "p_stay": 1, "threshold": 1, "horizon": 1}.items():
        controls[name].value = value
    assert explorer.expected == pytest.approx(0.5 - 0.25)


def test_it_starts_from_a_fit(awkward_analysis):
    fit = awkward_analysis.fit
    values = {
        name: getattr(control, "value", None) for name, control in bm.explore(fit, p_low=0).controls.items()
    }
    assert values["p_high"] == pytest.approx(fit.summary()["mean"]["p_high"])
    assert (values["p_low"], values["switch_cost"], values["horizon"]) == (0, 0.3, 20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": "best"}, "policy must be one of"),
        ({"p_stay": 1.5}, "p_stay"),
        ({"threshold": 2}, "threshold"),
        ({"horizon": 10**6}, "horizon"),
        ({"fit": "fit.nc"}, "fit of a plain lake"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(bm.InputError, match=message):
        bm.explore(**arguments)


def test_without_ipywidgets_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[notebook\]"):
        bm.explore()
