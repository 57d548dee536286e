import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special

import bayesmdp as bm
from bayesmdp.cli import main
from bayesmdp.families.choices.casts import casts_of
from bayesmdp.families.choices.costs import indifferent_cost
from bayesmdp.families.choices.moves import moves_by_belief, moves_by_catches
from bayesmdp.families.choices.ranking import _folds
from tests.choice_oracles import angler


def soft(belief):
    return special.expit(12 * (0.3 - belief))


@pytest.fixture(scope="module")
def explained():
    table = pd.DataFrame(angler(soft, trips=60, steps=100))
    return bm.explain(table.assign(site=table["site"].map({"A": "<b>$\\x$", "B": "B"})), seed=1)


def test_the_rule_and_the_loss_are_those_of_the_angler(explained):
    assert explained.best == "belief"
    assert "clearly better than any other" in repr(explained)
    earned = 100 * np.mean(angler(soft, trips=1500, steps=100, seed=2)["catch"])
    optimum = bm.solve(
        bm.Lake().problem(p_stay=0.95, p_high=0.8, p_low=0.2, switch_cost=0), horizon=100
    ).lower
    loss = explained.to_dict()["costs"]["all"]["loss"]
    assert 0 < loss["lower"] < loss["median"] == pytest.approx(optimum - earned, abs=0.7)


@pytest.mark.parametrize("level", [0.1, 0.3, 0.45])
def test_the_solver_moves_just_below_the_threshold_at_its_implied_cost(level):
    lake = {"p_stay": 0.95, "p_high": 0.6, "p_low": 0.2}
    [cost] = indifferent_cost(*np.array([[level, *lake.values()]]).T)
    policy = bm.solve(bm.Lake().problem(**lake, switch_cost=cost), horizon=150).policy
    beliefs = np.array([[own, 1 - own, 0, 0] for own in (level - 0.01, level + 0.01)])
    assert policy.choose(beliefs, 150).tolist() == [1, 0]


def test_the_plotted_shares_are_the_recorded_ones(explained):
    by_belief = moves_by_belief(explained.fit)
    np.testing.assert_allclose(by_belief["recorded"], soft(by_belief.index), atol=0.1)
    np.testing.assert_allclose(by_belief["fitted"], by_belief["recorded"], atol=0.1)
    table = explained.fit.records.table
    site, catch = (
        [table.groupby("trip")[name].shift(lag) for lag in (1, 2, 3)] for name in ("site", "catch")
    )
    chosen = (site[0] == site[1]) & (site[0] == site[2]) & (catch[2] == 1) & (catch[1] == 0) & (catch[0] == 0)
    expected = [chosen.sum(), (table["site"] != site[0])[chosen].mean()]
    assert moves_by_catches(explained.fit).loc["●○○", ["choices", "recorded"]].tolist() == pytest.approx(
        expected
    )


def test_the_report_keeps_names_as_text(explained, tmp_path):
    explained.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3
    assert "&lt;b&gt;" in page
    assert "<b>$" not in page
    assert repr(bm.load_fit(tmp_path / "fit.nc")) == repr(explained.fit)


@pytest.mark.parametrize("trips", [2, 12])
def test_no_fold_is_fitted_to_what_it_forecasts_or_to_what_follows(trips):
    casts = casts_of(bm.Choices().simulate(trips=trips, steps=30, seed=1))
    trip, step = casts.column("trip"), casts.column("step")
    for fitted, held in _folds(casts):
        for own in set(trip[held]):
            assert step[fitted & (trip == own)].max(initial=0) < step[held & (trip == own)].min()


def test_choices_that_ignore_the_catches_get_no_rule():
    found = bm.explain(pd.DataFrame(angler(lambda belief: 0.2, trips=8)), horizon=20, seed=1)
    assert repr(found).startswith("The records cannot tell which rule")


def test_five_choices_are_too_few_to_rank():
    with pytest.raises(bm.InputError, match="has 5 choices"):
        bm.explain(pd.DataFrame({"site": list("AABBAA"), "catch": [1, 0, 1, 0, 1, 1]}))


def two_misses(history):
    missed = (history.fished(1) - history.caught(1)) * (history.fished(2) - history.caught(2))
    return pm.Normal("stay", 0, 5) * history.fished(1) - pm.Normal("leave", 0, 5) * missed


def test_a_users_own_rule_joins_the_ranking():
    rng, rows = np.random.default_rng(1), []
    for trip in range(10):
        site = misses = 0
        for _ in range(100):
            rows.append((trip, site, catch := int(rng.random() < 0.5)))
            misses = 0 if catch else misses + 1
            if rng.random() > special.expit(3 - 5 * (misses >= 2)):
                site, misses = 1 - site, 0
    table = pd.DataFrame(rows, columns=["trip", "site", "catch"])
    found = bm.explain(table, rules={"two misses": two_misses}, horizon=20, seed=1)
    assert (found.best, found.ranking.tied) == ("two misses", [])
    np.testing.assert_allclose(found.fit.summary()["median"], [3, 5], atol=0.6)
    assert "no clear school" in found.to_html()


def test_a_remembered_history_gives_the_built_in_rules_forecasts():
    def trace(history):
        decay = pm.Uniform("decay")
        memory = history.remembered(lambda memory, fished, caught, subject: decay * memory + caught)
        return pm.Normal("weight") * memory + pm.Normal("stickiness") * history.fished()

    records, point = (
        bm.Choices().simulate(trips=3, steps=20, seed=1),
        {"weight": [2.0], "stickiness": [0.5], "decay": [0.6]},
    )
    own, built_in = (
        bm.Choices(rule=rule).settled(records).log_forecast(point, records) for rule in (trace, "trace")
    )
    np.testing.assert_allclose(own, built_in)
    model = bm.Choices(rule=trace).model(records)
    log_likelihood = model.compile_logp(model["choice"], mode="FAST_COMPILE")
    at = {"weight": 2.0, "stickiness": 0.5, "decay_interval__": special.logit(0.6)}
    assert log_likelihood(at) == pytest.approx(built_in.sum())


def test_the_command_explains_people(shared, tmp_path, capsys):
    command = [
        "explain",
        str(shared / "data" / "people.csv"),
        "--seed",
        "1",
        "--json",
        "--out",
        str(tmp_path),
    ]
    assert main(command) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["best"], found["divergences"]) == ("trace", 0)
    # Held-out scores lie a little below the maxima of the likelihood.
    for rule, peak in {
        "trace": -1055.46,
        "belief": -1081.65,
        "delta": -1127.80,
        "win-stay": -1187.28,
    }.items():
        assert peak - 20 < 3475 * found["rules"][rule]["log_score"] < peak
    assert found["parameters"]["decay"]["mean"] == pytest.approx(0.404, abs=0.01)
    assert main(command) == 2


@pytest.mark.slow
def test_a_cluster_gives_the_same_results():
    from distributed import Client, LocalCluster

    records = bm.Choices(rule="trace").simulate(trips=8, seed=1)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "env": {"NUMBA_NUM_THREADS": "1"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        shared, serial = (
            (
                bm.explain(records, seed=1, executor=one).to_dict(),
                repr(bm.recover_rules(repeats=1, seed=1, executor=one)),
            )
            for one in (client.get_executor(pure=False), None)
        )
    assert shared == serial
