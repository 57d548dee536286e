import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesmdp as bm
from bayesmdp.families.choices.behaviour import Behaviour
from bayesmdp.families.choices.rules import RULES, mechanism
from tests.choice_oracles import angler, plain_log_chances

KNOWN = {"p_high": 0.8, "p_low": 0.2}


@pytest.fixture(scope="module")
def two_conditions():
    """Six subjects who differ much, each 0.8 stickier under the drug."""
    own = np.linspace(-1, 1.5, 6)
    tables = [
        bm.Choices(rule="trace")
        .simulate(subjects=6, trips=5, stickiness=own + gain, subject_sd=0, seed=seed)
        .table.assign(condition=name, trip=lambda table, name=name: name + table["trip"].astype(str))
        for seed, (name, gain) in enumerate({"control": 0, "drug": 0.8}.items())
    ]
    return bm.Choices(rule="trace").fit(pd.concat(tables), seed=1)


def test_conditions_are_contrasted_within_subjects(two_conditions):
    summary = two_conditions.summary()
    contrast, level = summary.loc["stickiness_contrast[drug minus control]"], summary.loc["stickiness"]
    assert 0 < contrast["lower"] < 0.8 < contrast["upper"]
    # Between subjects, it would be twice as uncertain as their mean.
    assert contrast["upper"] - contrast["lower"] < level["upper"] - level["lower"]
    own = two_conditions.idata["posterior"]["stickiness_by_subject"].median(["chain", "draw"])
    np.testing.assert_allclose(own, (np.linspace(-1, 1.5, 6)[:, None] + [0, 0.8]).ravel(), atol=0.5)


def test_a_fit_and_its_policy_save_and_load(two_conditions, tmp_path):
    two_conditions.save(tmp_path / "fit.nc")
    loaded = bm.load_fit(tmp_path / "fit.nc")
    assert repr(loaded) == repr(two_conditions)
    loaded.policy(6, condition="drug").save(tmp_path / "own.policy")
    own = bm.load_policy(tmp_path / "own.policy")
    np.testing.assert_array_equal(own.mechanisms, two_conditions.policy("6", condition="drug").mechanisms)
    with pytest.raises(bm.InputError, match="no subject '7'"):
        loaded.policy(7)


def test_each_subjects_policy_moves_and_earns_as_they_did(two_conditions):
    lake = bm.Lake().problem(p_stay=0.95, **KNOWN, switch_cost=0)
    rows = two_conditions.records.table.query("condition == 'control'")
    for subject, own in rows.groupby("subject", observed=True):
        policy = two_conditions.policy(subject, condition="control")
        measures = bm.compare({"own": policy}, lake, 100, tol=1).measures.loc["own"]
        moves = np.count_nonzero(np.diff(own["site"].cat.codes.to_numpy().reshape(5, 100))) / 5
        assert measures["moves"] == pytest.approx(moves, rel=0.3, abs=3)
        assert measures["fish"] == pytest.approx(own["catch"].sum() / 5, abs=10)
    assert bm.simulate(policy, lake, 30, trips=3, seed=1).returns.shape == (3,)


def test_behaviour_in_one_lake_follows_all_its_draws():
    always, never = (mechanism("habit", {"stickiness": value}, 2) for value in (-30, 30))
    policy = Behaviour(np.array([always, never, never, never]), ("A", "B"), "One draw in four always moves")
    lake = bm.Lake().problem(p_stay=0.95, **KNOWN, switch_cost=0)
    moves = np.count_nonzero(np.diff(bm.simulate(policy, lake, 10, seed=1).actions), axis=1)
    assert set(moves) == {0, 9}
    assert np.mean(moves > 0) == pytest.approx(0.25, abs=0.05)


def test_the_model_is_plain_pymc_with_the_stated_hierarchy(two_conditions):
    import pymc as pm

    records = two_conditions.records.subset(two_conditions.records.table["step"] < 10)
    model = bm.Choices(rule="trace").model(records)
    assert {"weight", "stickiness", "decay", "subject_sd"} <= {variable.name for variable in model.free_RVs}
    assert "choice" in pm.model_to_mermaid(model)
    prior = pm.sample_prior_predictive(2000, model, random_seed=1, compile_kwargs={"mode": "FAST_COMPILE"})
    assert prior["prior_predictive"]["choice"].shape == (1, 2000, 60 * 9)
    # The offsets' coordinates depend on the records, and must leave their prior as it is stated.
    drawn = prior["prior"].to_dataset().isel(chain=0)
    gap = drawn["stickiness_by_subject"][:, 0] - drawn["stickiness_by_condition"][:, 0]
    assert (
        stats.kstest(gap / np.hypot(drawn["subject_sd"][:, 1], drawn["response_sd"][:, 1]), "norm").pvalue
        > 0.01
    )


@pytest.mark.slow
def test_pymc_samples_the_same_posterior():
    import pymc as pm

    records = (family := bm.Choices(rule="delta")).simulate(subjects=3, trips=3, seed=1)
    with family.model(records):
        theirs = pm.sample(random_seed=1, progressbar=False, target_accept=0.9)
        predicted = pm.sample_posterior_predictive(theirs.isel(draw=slice(20)), progressbar=False)
    assert (predicted["posterior_predictive"]["choice"] == predicted["observed_data"]["choice"]).mean() > 0.65
    for name, draws in family.fit(records, seed=1).scalars().items():
        if name in RULES["delta"]:
            assert abs(theirs["posterior"][name].median() - np.median(draws)) < 0.2 * draws.std()


def test_arviz_gets_each_trips_likelihood():
    records = bm.Choices(rule="delta").simulate(trips=4, steps=30, seed=1)
    idata = bm.with_log_likelihood(bm.Choices(rule="delta").fit(records, seed=1))
    values = {name: idata["posterior"][name][0, 0].item() for name in RULES["delta"]}
    expected = plain_log_chances("delta", values, records.table, records.sites).reshape(4, -1).sum(axis=1)
    np.testing.assert_allclose(idata["log_likelihood"]["choice"][0, 0], expected)


def test_a_soft_threshold_is_found():
    records = pd.DataFrame(angler(lambda belief: special.expit(12 * (0.3 - belief)), trips=80))
    draws = bm.Choices().fit(records, seed=1).parameters()
    for name, truth in {"threshold": 0.3, "p_stay": 0.95}.items():
        assert abs(draws[name].mean() - truth) < 3 * draws[name].std() < 0.025


def test_a_hard_threshold_gives_a_sound_fit():
    fit = bm.Choices().fit(pd.DataFrame(angler(lambda belief: belief < 0.3)), seed=1)
    assert fit.diagnosis["divergences"] == 0
    assert fit.summary().loc["threshold", "median"] == pytest.approx(0.3, abs=0.04)


def test_a_lapse_a_bias_and_three_sites_are_recovered():
    truth = RULES["delta"] | {"sharpness": 8, "lapse": 0.1, "bias_2": 0.5, "bias_3": -0.5}
    family = bm.Choices(rule="delta", lapse=True, bias=True)
    draws = family.fit(family.simulate(trips=60, lake={"sites": 3}, seed=1, **truth), seed=1).parameters()
    for name, value in truth.items():
        assert abs(draws[name].mean() - value) < 3 * draws[name].std() < abs(value)


def test_the_filters_chances_can_be_freed():
    records = bm.Choices().simulate(trips=60, p_high=0.6, sharpness=5, seed=1)
    found = bm.Choices(p_high="free", p_low=0.2).fit(records, seed=1).summary(0.99).loc["p_high"]
    assert found["lower"] < 0.6 < found["upper"] < 0.8


def test_recovery_counts_the_confusions():
    found = bm.recover_rules(["trace", "win-stay"], trips=10, repeats=3, seed=1)
    np.testing.assert_array_equal(found.table, np.eye(2))
    assert (abs(found.parameters["estimate"] - found.parameters["truth"]) < found.parameters["width"]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("subjects", "repeats"), [(1, 40), (8, 15)])
def test_rules_and_parameters_are_recovered(subjects, repeats):
    found = bm.recover_rules(repeats=repeats, subjects=subjects, trips=30 // subjects, seed=1)
    print(found)
    assert np.diag(found.table).min() >= 0.75
    assert (found.parameters["fits"] == repeats).all()
    intervals = len(found.parameters) * repeats
    assert found.parameters["covered"].mean() == pytest.approx(0.9, abs=3 * 0.3 / intervals**0.5)


def test_a_subject_who_never_moves_and_one_with_five_choices_are_pooled():
    table = bm.Choices(rule="trace").simulate(subjects=5, trips=2, seed=1).table
    table.loc[table["subject"].astype(int) == 1, "site"] = "A"
    table = table[
        (table["subject"].astype(int) != 2) | ((table["trip"].astype(int) == 3) & (table["step"] < 6))
    ]
    fit = bm.Choices(rule="trace").fit(table, seed=1)
    own = fit.parameters()["stickiness_by_subject"]
    assert np.median(own, axis=0).argmax() == 0
    # Each of five choices adds at most a quarter to the precision that a new subject has.
    new = fit.parameters()["stickiness"].var() + np.mean(fit.parameters()["subject_sd"][:, 1] ** 2)
    assert own[:, 2:].std(axis=0).max() < own[:, 1].std()
    assert (1 / new + 5 / 4) ** -0.5 < own[:, 1].std() < new**0.5


@pytest.mark.parametrize("rule", RULES)
def test_five_choices_give_wide_estimates(rule):
    table = pd.DataFrame({"site": list("AABBAA"), "catch": [1, 0, 1, 0, 1, 1]})
    first = bm.Choices(rule=rule).fit(table, seed=1).summary().iloc[0]
    assert first["upper"] - first["lower"] > 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"site": "A"}, "only one site"),
        ({"catch": [0, 2, 1, 0]}, "other than 0 and 1"),
        ({"trip": [1, 2, 3, 4]}, "no trip with two casts"),
    ],
)
def test_records_that_cannot_be_explained_name_the_cause(change, cause):
    with pytest.raises(bm.InputError, match=cause):
        bm.Choices().fit(pd.DataFrame({"site": list("ABAB"), "catch": [0, 1, 1, 0]} | change))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bm.Choices(rule="greedy"), "rule must be one of"),
        (lambda: bm.Choices(rule="trace", p_high=0.8), "Only the belief rule"),
        (lambda: bm.Choices().simulate(decay=0.5), "no parameter 'decay'"),
        (lambda: bm.Choices(p_high=0.2, p_low=0.8).fit(bm.Choices().simulate(seed=1)), "must lie above"),
        (lambda: bm.recover_rules(parameters={"decay": 0.5}), "are given by rule"),
        (lambda: bm.analyze(bm.Choices().simulate(seed=1), model=bm.Choices(rule="trace")), "Use bm.explain"),
    ],
)
def test_bad_options_name_the_cause(call, cause):
    with pytest.raises(bm.InputError, match=cause):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_the_mice_fit_with_no_divergences(shared, rule):
    fit = bm.Choices(rule=rule).fit(shared / "data" / "logs" / "mice.csv", seed=1)
    assert (fit.diagnosis["divergences"], fit.diagnosis["attempts"]) == (0, 1)
