from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats

import bayesmdp as bm
from bayesmdp.checks.calibration import calibrate
from bayesmdp.families.stock import trajectory
from bayesmdp.families.stock.density import log_posterior
from bayesmdp.families.stock.dynamics import growth_factor, reference_points
from bayesmdp.families.stock.parameters import SCALARS, each_prior
from bayesmdp.study.study_file import read_study
from tests.stock_examples import TRUTH, awkward_table, flexible_fit, real_records, two_indices, usual_fit

ALBACORE = Path(__file__).parents[3] / "models/albacore.toml"
EVERY_KIND_OF_PRIOR = [
    {"r": "Beta(2, 3)", "K": "Uniform(2000, 9000)", "q": "Gamma(0.1, 0.01)", "shape": "Normal(1.5, 1)"},
    {"process_variance": "HalfNormal(0.02)", "observation_variance": "Exponential(10, lower=0.001)"},
    {"q[index_2]": "LogNormal(5.7, 0.1)", "depletion": "Beta(4, 6)"},
]


def test_the_named_curves_are_schaefers_and_foxs():
    depletion = np.array([0.05, 0.5, 1])
    assert growth_factor(np.log(depletion), 0.3, 2) == pytest.approx(1 + 0.3 * (1 - depletion))
    assert growth_factor(np.log(depletion), 0.3, 1) == pytest.approx(1 - 0.3 * np.log(depletion))


@pytest.mark.parametrize("shape", [0.5, 1, 2, 4])
def test_reference_points_mark_the_greatest_surplus(shape):
    best = optimize.minimize_scalar(
        lambda b: b * (1 - growth_factor(np.log(b / 80), 0.3, shape)), bounds=(1, 80), method="bounded"
    )
    expected = {"msy": -best.fun, "b_msy": best.x, "f_msy": -best.fun / best.x}
    assert reference_points(0.3, 80, shape) == pytest.approx(expected, rel=1e-5)


def test_a_stock_far_above_k_shrinks_but_never_crashes_unfished():
    depletion = np.linspace(1, 6, 50)
    assert (np.diff(growth_factor(np.log(depletion), 0.9, 2)) < 0).all()
    assert (depletion * growth_factor(np.log(depletion), 0.9, 2) >= 1).all()


class Sampled:
    """The compiled density of awkward records, at a few points where it is not zero."""

    def __init__(self, priors):
        family = bm.Stock(production="pella-tomlinson", priors=priors)
        self.family = family.settled(records := family.read(awkward_table()))
        self.series, (self.data, coords) = self.family.series(records), self.family.model_data(records)
        self.points = np.random.default_rng(1).normal(0, 0.4, (3, len(coords["coordinate"])))
        self.steps = 1e-5 * np.eye(len(coords["coordinate"]))

    def __call__(self, point):
        placing, drawdown, *rest = (
            self.data[k] for k in ("placing", "drawdown", "fixed", "catches", "surveys")
        )
        return log_posterior(point, placing, float(drawdown), *rest)

    def values(self, point):
        _, _, logs, depletion, take = self(point)
        values = dict(zip(SCALARS, np.exp(logs), strict=False))
        values["q"], values["observation_variance"] = np.exp(logs[len(SCALARS) :]).reshape(2, -1)
        return values | {
            "biomass": values["K"] * depletion,
            "true_catch": values["K"] * take[self.series.uncertain],
        }

    def logs(self, point):
        return np.log(np.hstack(list(self.values(point).values())))

    def log_jacobian(self, point):
        return np.linalg.slogdet([(self.logs(point + h) - self.logs(point - h)) / 2e-5 for h in self.steps])[
            1
        ]


def textbook_log_density(family, series, v):
    """Over the logs of the parameters, the biomasses and the uncertain catches."""
    priors = each_prior(family.priors, series.names)
    numbers = np.hstack([v[name] for name in (*SCALARS, "q", "observation_variance")])
    total = sum(prior.log_density(x) + np.log(x) for prior, x in zip(priors.values(), numbers, strict=True))
    if prior := family.priors.get("depletion"):
        total += prior.log_density(v["biomass"][-1] / v["K"])
    b, power, catch, some = v["biomass"][:-1], v["shape"] - 1, series.catch.copy(), series.uncertain
    total += stats.norm.logpdf(
        np.log(v["true_catch"] / catch[some]), 0, np.sqrt(series.catch_variance[some])
    ).sum()
    catch[some], change = v["true_catch"], v["r"] / power * (1 - (b / v["K"]) ** power)
    left = b * np.where(change > 0, 1 + change, 1 / (1 - change)) - catch
    expected, logs = np.log([v["initial_depletion"] * v["K"], *left]), np.log(v["biomass"])
    total += stats.norm.logpdf(logs, expected, np.sqrt(v["process_variance"])).sum()
    years = np.arange(len(logs))
    measured = np.log(v["q"]) + np.interp(years[:, None] + series.time, years, logs)
    spread = np.sqrt(v["observation_variance"] + series.variance)
    return total + np.nansum(stats.norm.logpdf(np.log(series.index), measured, spread))


@pytest.mark.parametrize("priors", EVERY_KIND_OF_PRIOR)
def test_the_sampled_density_is_the_textbook_one_in_other_coordinates(priors):
    sampled = Sampled(priors)
    gaps = [
        textbook_log_density(sampled.family, sampled.series, sampled.values(point))
        + sampled.log_jacobian(point)
        - sampled(point)[0]
        for point in sampled.points
    ]
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("priors", EVERY_KIND_OF_PRIOR)
def test_the_gradient_matches_finite_differences(priors):
    sampled = Sampled(priors)
    for point in sampled.points:
        slopes = [(sampled(point + h)[0] - sampled(point - h)[0]) / 2e-5 for h in sampled.steps]
        assert sampled(point)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_the_plain_pymc_model_is_the_textbook_one_too():
    sampled = Sampled(EVERY_KIND_OF_PRIOR[-1])
    model = sampled.family.model(awkward_table())
    names = [variable.name for variable in model.free_RVs]
    assert {"r", "K", "q[index]", "q[index_2]", "observation_variance", "biomass", "true_catch"} < {*names}
    model = pm.model.transform.conditioning.remove_value_transforms(model)
    logp, gaps = model.compile_logp(mode="FAST_COMPILE"), []
    for point in sampled.points:
        v = sampled.values(point)
        given = v | dict(zip(("q[index]", "q[index_2]"), v["q"], strict=True))
        over_logs = logp({name: given[name] for name in names}) + sampled.logs(point).sum()
        gaps.append(over_logs - textbook_log_density(sampled.family, sampled.series, v))
    assert np.ptp(gaps) < 1e-6


def test_pymcs_predictive_tools_work_on_the_plain_model():
    fit, options = usual_fit(), {"random_seed": 1, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with fit.family.model(fit.records) as model:
        prior = pm.sample_prior_predictive(200, **options)
        some = fit.idata.isel(chain=[0], draw=slice(50))
        replicas = pm.sample_posterior_predictive(some, progressbar=False, **options)
    assert np.median(prior["prior"]["r"]) == pytest.approx(0.3, rel=0.2)
    assert prior["prior_predictive"]["log_index"].shape == (1, 200, 30)
    predicted = replicas["posterior_predictive"]["log_index"].mean(("chain", "draw"))
    assert np.std(predicted - np.log(fit.records.table["index"].to_numpy())) < 0.12
    assert np.isfinite(model.compile_logp(mode="FAST_COMPILE")(model.initial_point()))
    assert "biomass --> log_index" in pm.model_to_mermaid(model)


@pytest.mark.slow
def test_pymcs_own_sampler_finds_the_same_posterior():
    fit = usual_fit()
    with fit.family.model(fit.records):
        drawn = pm.sample(random_seed=1, chains=2, target_accept=0.95, progressbar=False)["posterior"]
    for name in ("r", "K", "msy", "depletion"):
        assert np.median(drawn[name]) == pytest.approx(fit.summary()["median"][name], rel=0.05)


def test_a_path_that_cannot_supply_a_catch_is_impossible():
    sampled = Sampled({})
    sampled.points[0, -15] = -500  # One year's biomass falls to almost nothing.
    assert np.isneginf(sampled(sampled.points[0])[0])


def test_awkward_records_fit_and_a_prior_reaches_its_own_index():
    fit = bm.Stock(priors={"q[index_2]": "LogNormal(5.7, 0.02)"}).fit(awkward_table(), seed=1)
    summary, missing = fit.summary(0.99), fit.idata["posterior"]["true_catch"].sel(uncertain_year=2000)
    assert summary.loc["q[index_2]", ["lower", "upper"]].tolist() == pytest.approx([284, 315], rel=0.02)
    assert summary["lower"]["q[index]"] < TRUTH["q"] < summary["upper"]["q[index]"]
    assert missing.quantile(0.05) < two_indices()["catch"][9] < missing.quantile(0.95)
    assert "unknown in 2000" in repr(fit) and "zero, in 2013" in repr(fit)
    assert "in 2021" in fit.advisor("HarvestRate(0.1)").advice.sentence


def test_a_value_with_a_large_cv_counts_for_little():
    table = usual_fit().records.table[["year", "catch", "index"]].assign(index_cv=0.0)
    table.loc[27:, "index"] *= 2
    doubted = table.assign(index_cv=3.0 * (table.index >= 27))
    usual = usual_fit().summary()["median"]["depletion"]
    plain, wary = (
        usual_fit().family.fit(one, seed=1).summary()["median"]["depletion"] for one in (table, doubted)
    )
    assert plain > 1.5 * usual and plain > 1.3 * wary


def test_every_draw_can_supply_catches_that_take_most_of_the_stock():
    family = bm.Stock(initial_depletion=1.0)
    records = family.simulate(
        r=0.5, process_variance=0, catch=[60] * 8 + [720, 120, 0, 0, 5, 5, 10, 20], seed=3
    )
    fit = family.fit(records, seed=1)
    drawn = fit.parameters()
    biomass = drawn["biomass"][:, :-1]
    grown = biomass * growth_factor(np.log(biomass / drawn["K"][:, None]), drawn["r"][:, None], 2)
    assert (grown > records.table["catch"].to_numpy()).all()
    assert fit.summary(0.99).eval("lower < 1000 < upper")["K"]


@pytest.mark.parametrize("fitted", [usual_fit, flexible_fit])
def test_a_fit_finds_the_parameters(fitted):
    summary = fitted().summary(0.99)
    truth = {"r": 0.4, "K": 5000, "msy": 500} | (
        {"q": 0.002}
        if fitted is usual_fit
        else {"q[index]": 0.002, "q[index_2]": 300, "initial_depletion": 0.6}
    )
    for name, value in truth.items():
        assert summary["lower"][name] < value < summary["upper"][name]
    assert not summary.index.str.match("biomass|noise|free").any()


def test_units_change_nothing_but_the_units():
    fit = usual_fit()
    table = fit.records.table
    scaled = table[["year"]].assign(catch=1e6 * table["catch"], index=1e-5 * table["index"])
    ratio = bm.Stock(initial_depletion=1.0).fit(scaled, seed=1).summary()["median"] / fit.summary()["median"]
    assert ratio[["r", "K", "q", "msy", "b_bmsy"]].tolist() == pytest.approx(
        [1, 1e6, 1e-11, 1e6, 1], rel=0.03, abs=0
    )


def test_albacore_has_its_published_medians(shared):
    fit = read_study(ALBACORE).built_family("stock").fit(shared / "data/albacore.csv", seed=1)
    medians = fit.summary()["median"]
    assert medians[["r", "K", "q", "msy"]].tolist() == pytest.approx([0.293, 266, 0.237, 19.5], rel=0.05)
    assert medians[["process_variance", "observation_variance", "depletion"]].tolist() == pytest.approx(
        [0.00266, 0.0108, 0.304], rel=0.08
    )


def test_bigeye_comes_near_jabbas_example(shared):
    priors = {
        "r": "LogNormal(-1.609, 0.5)",
        "initial_depletion": "LogNormal(0, 0.2)",
        "process_variance": "InverseGamma(0.001, 0.001, upper=0.04)",
        "observation_variance": "InverseGamma(0.001, 0.001, lower=0.01, upper=1)",
    }
    fit = bm.Stock(production="fox", priors=priors).fit(
        [shared / f"data/stocks/bigeye_{part}.csv" for part in ("catch", "cpue")], seed=1
    )
    found = [fit.summary()["median"]["msy"], *trajectory(fit).loc[2017, ["b_bmsy", "f_fmsy"]]]
    assert found == pytest.approx([82_440, 0.77, 1.22], rel=0.1)


def test_a_noisy_stock_with_decades_of_no_index_does_not_diverge(shared):
    family = bm.Stock(priors={"initial_depletion": "Beta(6, 4)"})
    assert family.fit(real_records(shared, "Cod.7a"), seed=1).diagnosis["divergences"] == 0


@pytest.mark.slow
def test_intervals_are_calibrated():
    records = bm.Stock().simulate(**TRUTH, years=20, seed=4)
    result = calibrate(bm.Stock(), records, repeats=60, seed=1)
    assert result.passed
    assert result.failures <= 1


def test_priors_that_cannot_supply_the_catches_are_refused():
    family = bm.Stock(initial_depletion=1.0, priors={"K": "Uniform(1, 5)"})
    with pytest.raises(bm.InputError, match="catches' units"):
        family.fit(usual_fit().records, seed=1)


def test_simulated_records_follow_the_stated_order_of_events():
    exact = {"process_variance": 0, "observation_variance": 1e-20, "initial_depletion": 0.5}
    table = bm.Stock().simulate(r=0.4, K=100, q=2, catch=[20, 0, 5], **exact).table
    assert table["index"].tolist() == pytest.approx([100, 80, 99.2])
    with pytest.raises(bm.InputError, match="catch of 1992 empties"):
        bm.Stock().simulate(K=100, catch=[20, 500, 5])
    with pytest.raises(bm.InputError, match="no parameter 'p_stay'"):
        bm.Stock().simulate(p_stay=0.9)
