"""Each feature is taken up where the records were made with it, and nowhere else."""

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm


def chosen(family, table):
    rivals = family.rivals(bm.read_records(table), seed=1)
    assert any(name.startswith("regression") for name in rivals.table.index)
    return rivals.chosen


def two_sites(chance, seed=0):
    """Thirty trips, whose chance of a catch is `chance(trip, site)`."""
    rng, trip = np.random.default_rng(seed), np.arange(30).repeat(80)
    site = np.cumsum(rng.random(len(trip)) < 0.15) % 2
    return pd.DataFrame(
        {"trip": trip, "site": site, "catch": (rng.random(len(trip)) < chance(trip, site)) + 0}
    )


@pytest.mark.parametrize(
    ("chance", "name"),
    [
        (lambda trip, site: 0.3, "regression"),
        (lambda trip, site: 0.3 + 0.3 * site, "regression + sites"),
        (lambda trip, site: 0.1 + 0.6 * (trip * 7 % 30) / 30, "regression + trips"),
    ],
)
def test_sites_and_trips_are_not_taken_for_a_school(chance, name):
    assert chosen(bm.Lake(), two_sites(chance)) == name


def test_true_lakes_keep_their_school():
    lakes = [
        bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, seed=seed) for seed in range(20)
    ]
    assert sum(chosen(bm.Lake(), lake.table).startswith("a school") for lake in lakes) >= 18


def test_a_level_that_the_sites_share_replaces_the_school():
    high = np.cumsum(np.random.default_rng(1).random(2400) < 0.05) % 2
    assert chosen(bm.Lake(), two_sites(lambda trip, site: 0.1 + 0.5 * high)) == "a level that jumps"


def test_a_season_is_found_and_a_given_option_is_kept():
    dates = pd.DatetimeIndex(
        [day for year in range(2011, 2016) for day in pd.date_range(f"{year}-05-01", periods=120)]
    )
    mean = np.exp(1 + 2 * np.cos(2 * np.pi * (dates.day_of_year - 170) / 365.25))
    table = pd.DataFrame({"date": dates, "catch": np.random.default_rng(0).poisson(mean)})
    assert chosen(bm.Run(), table) == "regression + a season of 1 harmonic"
    assert "season" not in chosen(bm.Run(season=0), table)


@pytest.mark.parametrize(
    ("file", "wanted", "unwanted"),
    [
        ("mice_80_20", "a school", "+"),
        ("logs/fixed_sites", "regression + sites", "trips"),
        ("logs/drifts", "a level that drifts", "school"),
    ],
)
def test_the_choice_on_real_records(shared, file, wanted, unwanted):
    name = chosen(bm.Lake(), shared / "data" / f"{file}.csv")
    assert wanted in name and unwanted not in name
