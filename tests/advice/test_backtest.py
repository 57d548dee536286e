import dataclasses

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.advice.later_trips import split
from bayesmdp.advice.standing import standing_of
from bayesmdp.modelling.check import Check

COST = 4
JUMPS = bm.Run(dynamics="jumps", catches="poisson")


@pytest.fixture(scope="module")
def records():
    return bm.Run().simulate(p_stay=[0.95, 0.9], rate=[1, 10], trips=10, steps=40, seed=1)


@pytest.fixture(scope="module")
def result(records):
    return bm.backtest(
        records,
        model=JUMPS,
        train=6,
        effort_cost=COST,
        policies={"rest": "Rest(4, 2)"},
        catch_groups=[2, 4, 8],
        seed=1,
    )


def later_catches(records):
    return records.table["catch"].to_numpy().reshape(10, 40)[6:]


def test_returns_are_those_of_the_recorded_catches(records, result):
    net, rested = later_catches(records) - COST, 0
    for trip in net:
        day = 0
        while day < len(trip):
            rested += trip[day]
            day += 3 if trip[day] + COST < 4 else 1
    earned = result.table["earned"]
    assert earned["fish every step"] == pytest.approx(net.sum() / 4)
    assert earned["best in hindsight"] == pytest.approx(net.clip(0).sum() / 4)
    assert earned["rest"] == pytest.approx(rested / 4)
    assert result.paid and not result.contradicts


def test_later_catches_change_no_promise(records, result):
    catch = records.table["catch"].where(records.table.index < 240, 9)
    other = bm.backtest(
        records.with_columns(catch=catch),
        model=JUMPS,
        train=6,
        effort_cost=COST,
        catch_groups=[2, 4, 8],
        seed=1,
    )
    assert other.table["promised"]["optimal"] == result.table["promised"]["optimal"]
    assert other.table["earned"]["fish every step"] == 40 * (9 - COST)


def test_an_anglers_log_gets_forecast_scores_and_no_return(lake_analysis):
    result = bm.backtest(lake_analysis.fit.records, seed=1)
    assert result.table.empty and "biased sample" in result.sentence
    scores = result.forecasts["log_score"]
    assert scores["a school"] > scores.filter(like="regression").max()
    assert lake_analysis.backtest is None


@pytest.mark.parametrize("train", [3, 0.6, "2013", 2013, ["2011", "2012", "2013"], "2014-01-01"])
def test_each_way_to_name_the_earlier_trips(train):
    dates = [f"{year}-06-{day:02}" for year in range(2011, 2016) for day in range(1, 11)]
    early, later = split(bm.read_records({"date": dates, "catch": 1 + np.arange(50) % 3}), train)
    assert (early.rows, [trip.table["date"].iloc[0].year for trip in later]) == (30, [2014, 2015])


@pytest.mark.parametrize(
    ("train", "cause"), [(0, "no records to fit"), (["x"], "no trip"), (10, "no records to try")]
)
def test_a_split_that_leaves_nothing_is_named(records, train, cause):
    with pytest.raises(bm.InputError, match=cause):
        bm.backtest(records, train=train)


@pytest.mark.parametrize(
    ("gain", "fails", "standing"),
    [(-1, False, "sound"), (-3, False, "withheld"), (3, True, "doubtful"), (-3, True, "withheld")],
)
def test_a_replay_and_a_check_decide_the_standing(lake_analysis, result, gain, fails, standing):
    table = pd.DataFrame({"gain": gain, "error": 1.0}, [result.recommended])
    fit = dataclasses.replace(lake_analysis.fit, checks=(Check("streaks", not fails, "A verdict."),))
    recommendation = lake_analysis.guidance.recommendation
    found, doubts = standing_of(
        fit, lake_analysis.decision, recommendation, dataclasses.replace(result, table=table)
    )
    assert found == standing
    assert ("A verdict." in doubts) == fails


def test_advice_that_a_failed_check_and_a_rival_undo_is_withheld(lake_analysis):
    fit = dataclasses.replace(lake_analysis.fit, checks=(Check("streaks", False, "A verdict."),))
    analysis = bm.analyze(fit)
    assert (analysis.standing, analysis.recommended) == ("withheld", "stay")
    assert analysis.conclusion[:2] == ("The model's advice is withheld.", "A verdict.")
    assert analysis.to_dict()["information"] is None
    assert "records would add" not in " ".join(analysis.conclusion)


@pytest.mark.slow
def test_albions_later_seasons_pay(shared):
    table = pd.read_csv(shared / "data" / "albion.csv").drop(columns="effort")
    result = bm.backtest(table, train=5, effort_cost=6, seed=1)
    trips = result.trips.loc[result.recommended]
    assert result.table["earned"][["fish every day", "best in hindsight"]].round().tolist() == [-187, 312]
    assert trips["earned"].mean() >= 220
    assert trips["earned"].between(trips["lower"], trips["upper"]).sum() >= 3
