import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmdp as bm
from tests import mdp_examples as examples

LOG = pd.DataFrame(
    [
        ("low", "wait", 1, "high"),
        ("high", "cut", 5, "low"),
        ("low", "wait", 2, "low"),
        ("low", "wait", 0, "high"),
    ],
    columns=["state", "action", "reward", "next_state"],
)
PRIORS = {"reward": "Normal(0, 2)", "reward_variance": "InverseGamma(2, 1)"}


def test_transitions_have_the_dirichlet_posterior_and_untried_pairs_keep_the_prior():
    fit = bm.Tabular(priors=PRIORS, concentration=2).fit(LOG, seed=1)
    draws = fit.scalars()
    expected = {
        "transition[low, wait, high]": stats.beta(3, 2),
        "transition[low, cut, high]": stats.beta(1, 1),
        "reward[low, cut]": stats.norm(0, 2),
    }
    for name, distribution in expected.items():
        assert stats.kstest(draws[name], distribution.cdf).pvalue > 0.001
    assert bm.Tabular().untried(LOG) == [("high", "wait"), ("low", "cut")]
    assert "action wait in state high and action cut in state low" in repr(fit)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("Normal(0, 2)", stats.norm(0, 2)),
        ("Normal(9, 0.5)", stats.norm(9, 0.5)),
        ("Uniform(1.5, 2)", stats.uniform(1.5, 0.5)),
    ],
)
def test_mean_rewards_match_quadrature_over_mean_and_variance(prior, density):
    draws = bm.Tabular(priors=PRIORS | {"reward": prior}).fit(LOG, seed=1).scalars()["reward[low, wait]"]
    mean, variance = np.linspace(-6, 12, 3000), np.geomspace(0.01, 2000, 200)[:, None]
    likelihood = np.prod([stats.norm.pdf(reward, mean, np.sqrt(variance)) for reward in (1, 2, 0)], axis=0)
    mass = (
        density.pdf(mean) * (likelihood * stats.invgamma(2).pdf(variance) * variance).sum(axis=0)
    ).cumsum()
    assert stats.kstest(draws, lambda x: np.interp(x, mean, mass / mass[-1])).pvalue > 0.001


def test_the_pymc_model_has_the_same_likelihood():
    model = bm.Tabular(priors=PRIORS).model(LOG)
    point = {
        "transition": np.tile([0.3, 0.7], (2, 2, 1)),
        "reward": np.ones((2, 2)),
        "reward_variance": np.full((2, 2), 4.0),
    }
    likelihood = sum(
        pm.logp(variable, model.rvs_to_values[variable]).sum() for variable in model.observed_RVs
    )
    found = likelihood.eval({model[name]: value for name, value in point.items()}, mode="FAST_COMPILE")
    assert found == pytest.approx(2 * np.log(0.3 * 0.7) + stats.norm(1, 2).logpdf(LOG["reward"]).sum())


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_analysis_of_a_long_log_finds_the_true_policy_and_survives_saving(tmp_path, thorough):
    mdp = examples.three_state()
    log = bm.simulate(
        mdp.available / mdp.available.sum(axis=1, keepdims=True), mdp, 3000, trips=2, seed=1
    ).table
    log.to_csv(tmp_path / "log.csv")
    family = bm.Tabular(available={1: [0, 2], 2: [1]})
    analysis = bm.analyze(
        tmp_path / "log.csv", model=family, discount=0.9, initial=0, horizon=30, thorough=thorough, seed=1
    )
    best = analysis.comparison.table.loc["optimal"]
    assert best["lower"] - 1 < bm.solve(mdp.replace(discount=0.9), horizon=30).value[0] < best["upper"] + 1
    assert analysis.in_words["plan for the mean"].startswith(
        "take action 0 in states 0 and 1, and action 1 in state 2"
    )
    assert not analysis.warnings

    analysis.fit.save(tmp_path / "fit.nc")
    loaded = bm.load_fit(tmp_path / "fit.nc")
    assert loaded.family == analysis.fit.family
    assert loaded.records.summary() == analysis.fit.records.summary()
    np.testing.assert_array_equal(loaded.ensemble().transition, analysis.fit.ensemble().transition)


def test_marked_ends_become_terminal_states_and_start_new_runs(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "From,Action,Reward,Next State,Done\n2,a,1,10.0,false\n10,a,1,goal,true\n2,a,0,2,true\n"
    )
    family = bm.Tabular()
    fit = family.fit(family.read(path, {"state": "From"}), seed=1)
    ensemble = fit.ensemble(5)
    assert ensemble.states == ("2", "10", "goal")
    assert (ensemble.terminal.tolist(), ensemble.initial[0].tolist()) == ([False, False, True], [1, 0, 0])
    assert "1 row marked as an end" in fit.records.warnings[0]


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG.drop(columns="reward"), {}, "no column 'reward'"),
        (LOG.assign(reward=[1, None, 2, 3]), {}, "row 1: reward is blank"),
        (LOG.assign(next_state=["low", "low", None, "low"]), {}, "row 2: next_state is blank"),
        (LOG, {"states": ["low"]}, "no state 'high'"),
        (LOG, {"terminal": ["high"]}, "action 'cut' in state 'high'"),
        (LOG, {"states": "low"}, "must be a list"),
        (LOG, {"states": ["low", "high", *range(600)]}, "merge similar states"),
        (LOG, {"priors": {"reward_variance": "Gamma(1, 1)"}}, "must be an InverseGamma"),
    ],
)
def test_bad_input_is_refused(log, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.Tabular(**options).fit(log)
