"""Plans and advisors follow the calendar."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmdp as bm
from tests.catch_examples import fit_of

DATES = pd.DatetimeIndex(
    [day for year in (2018, 2019) for day in pd.date_range(f"{year}-05-01", periods=100)]
)


@pytest.fixture(scope="module")
def seasonal():
    """A run with no hidden state, whose mean catch is known for each day."""
    records = bm.read_records({"date": DATES, "catch": np.arange(200) % 5})
    fit = fit_of(bm.Run(hidden=False, season=1, catches="poisson"), records, rate=[[3.0]] * 2)
    fit.idata["posterior"]["effect"] = xr.DataArray(
        np.tile([1.5, -0.5], (1, 2, 1)), dims=("chain", "draw", "term")
    )
    return fit


def forecast(fit, dates):
    records = bm.read_records({"date": dates, "catch": np.zeros(len(dates), int)})
    return fit.family.mean_forecast(fit.parameters(1), records)[0]


def test_each_planned_day_has_its_own_catch_and_closed_days_have_none(seasonal):
    dates = pd.date_range("2020-06-01", periods=30)
    net = forecast(seasonal, dates) - 3
    assert net.min() < 0 < net.max()
    for days, is_open in (None, True), (["Sat", "Sunday"], dates.day_of_week >= 5):
        ensemble = seasonal.ensemble(date="2020-06-01", horizon=30, effort_cost=3, open_days=days)
        assert bm.evaluate(bm.Fish(), ensemble[0]).value == pytest.approx((net * is_open).sum())
        assert bm.solve(ensemble[0]).lower == pytest.approx((net * is_open).clip(0).sum(), abs=1e-6)


def test_a_plan_stays_within_the_records_or_says_that_it_does_not(seasonal):
    usual = seasonal.decision()
    assert (usual.date, usual.horizon) == ("2020-05-01", 100)
    assert seasonal.task.cautions(seasonal.records, usual) == []
    [caution] = seasonal.task.cautions(seasonal.records, seasonal.decision(horizon=200))
    assert "No year has records" in caution


def test_an_advisor_follows_the_date_even_after_a_blank_first_day(seasonal):
    plan = bm.solve(seasonal.ensemble(effort_cost=3)).policy
    for day in pd.date_range("2020-05-05", periods=4, freq="30D"):
        advice = seasonal.advisor(plan, effort_cost=3).update(date=day, catch=None)
        assert (advice.action != "ashore") == (forecast(seasonal, [day + pd.Timedelta(days=1)])[0] > 3)


def test_past_its_horizon_an_advisor_does_what_an_endless_plan_would():
    records = bm.Lake().simulate(seed=1)
    fit = fit_of(bm.Lake(), records, p_stay=[0.98] * 2, p_high=[0.8] * 2, p_low=[0.2] * 2)
    # No move repays its cost within two steps.
    advisor = fit.advisor(bm.solve(fit.ensemble(switch_cost=2), horizon=2).policy, switch_cost=2, horizon=2)
    assert advisor.read({"site": ["A"] * 8, "catch": [0] * 8}).action == "B"


def test_the_school_moves_unseen_while_the_angler_travels():
    lake = bm.Lake().problem(p_stay=0.8, p_high=0.9, p_low=0.1, switch_cost=0.3, travel_steps=2)
    at_b = lake.replace(initial="at A, school at B")
    go = bm.Controller([1], [[0, 0]])
    chance = [0.1 + 0.8 * (0.5 + 0.5 * 0.6**step) for step in range(1, 6)]
    assert bm.evaluate(go, at_b, horizon=5).value == pytest.approx(sum(chance[2:]) - 0.3)


def test_a_trips_spread_is_that_of_real_counts():
    settings = {"p_stay": [0.9, 0.9], "rate": [2, 30], "shape": 1.0}
    totals = bm.Run().simulate(**settings, trips=4000, steps=3, seed=1).table.groupby("trip")["catch"].sum()
    comparison = bm.compare({"fish": bm.Fish()}, bm.Run().problem(**settings, catch_groups=2), horizon=3)
    assert comparison.table["trip_sd"].item() == pytest.approx(totals.std(), rel=0.06)
    assert float(comparison.trip_returns(seed=1).std()) == pytest.approx(totals.std(), rel=0.08)


def test_renaming_the_sites_changes_no_figure(lake_analysis):
    table = lake_analysis.fit.records.table
    renamed = bm.analyze(
        table.assign(site=table["site"].map({"A": "z", "B": "y"}).astype(str)), switch_cost=0.2, seed=2
    )
    assert renamed.decision.start == {"A": "z", "B": "y"}[lake_analysis.decision.start]
    means = [one.comparison.table["mean"].to_numpy() for one in (lake_analysis, renamed)]
    assert means[0] == pytest.approx(means[1], abs=0.2)
