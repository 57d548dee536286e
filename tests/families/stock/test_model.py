from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import bayesmdp as bm
from bayesmdp.checks.calibration import calibrate
from bayesmdp.families.stock.dynamics import growth_factor, reference_points
from bayesmdp.native.density import Density
from bayesmdp.study.study_file import read_study
from tests.stock_examples import TRUTH, flexible_fit, two_indices, usual_fit

ALBACORE = Path(__file__).parents[3] / "models/albacore.toml"
EVERY_KIND_OF_PRIOR = [
    {"r": "Beta(2, 3)", "K": "Uniform(2000, 9000)", "q": "Gamma(0.1, 0.01)", "shape": "Normal(1.5, 1)"},
    {"process_variance": "HalfNormal(0.02)", "observation_variance": "Exponential(10, lower=0.001)"},
    {},
]


def test_the_named_curves_are_schaefers_and_foxs():
    depletion = np.array([0.05, 0.5, 1, 1.3])
    assert growth_factor(np.log(depletion), 0.3, 2) == pytest.approx(1 + 0.3 * (1 - depletion))
    assert growth_factor(np.log(depletion), 0.3, 1) == pytest.approx(1 - 0.3 * np.log(depletion))


@pytest.mark.parametrize("shape", [0.5, 1, 2, 4])
def test_reference_points_mark_the_greatest_surplus(shape):
    best = optimize.minimize_scalar(
        lambda b: b * (1 - growth_factor(np.log(b / 80), 0.3, shape)), bounds=(1, 80), method="bounded"
    )
    expected = {"msy": -best.fun, "b_msy": best.x, "f_msy": -best.fun / best.x}
    assert reference_points(0.3, 80, shape) == pytest.approx(expected, rel=1e-5)


def density_near_the_posterior(priors):
    family = bm.Stock(production="pella-tomlinson", priors=priors)
    records, drawn = family.read(two_indices()), flexible_fit().parameters(4)
    family = family.settled(records)
    density = Density(family.recipe(records))
    return family, family.series(records), density, np.hstack([drawn[name] for name in density.free])


def textbook_log_density(family, series, v):
    """Over the logs of the parameters and of the biomasses."""
    total = sum(np.sum(prior.log_density(v[name]) + np.log(v[name])) for name, prior in family.priors.items())
    b, power = v["biomass"][:-1], v["shape"] - 1
    left = b + v["r"] / power * b * (1 - (b / v["K"]) ** power) - series.catch
    expected = np.log([v["initial_depletion"] * v["K"], *left])
    total += stats.norm.logpdf(np.log(v["biomass"]), expected, np.sqrt(v["process_variance"])).sum()
    spread = np.sqrt(v["observation_variance"])
    return total + np.nansum(stats.norm.logpdf(np.log(series.index), np.log(b[:, None] * v["q"]), spread))


@pytest.mark.parametrize("priors", EVERY_KIND_OF_PRIOR)
def test_the_sampled_density_is_the_textbook_one_in_other_coordinates(priors):
    family, series, density, points = density_near_the_posterior(priors)
    model = family.model(two_indices())
    names = [*family.priors, "biomass"]
    values_at = model.compile_fn(
        model.replace_rvs_by_values([model[name] for name in names]),
        inputs=model.value_vars,
        mode="FAST_COMPILE",
    )

    def values(point):
        return values_at(dict(zip(density.free, np.split(point, density.free["free"]), strict=True)))

    expected = []
    for point in points:
        steps = 1e-5 * np.eye(len(point))
        slopes = [np.log(np.hstack(values(point + h)) / np.hstack(values(point - h))) / 2e-5 for h in steps]
        textbook = textbook_log_density(family, series, dict(zip(names, values(point), strict=True)))
        expected.append(textbook + np.linalg.slogdet(slopes)[1])
    assert np.ptp(density(points)[0] - expected) < 1e-4


@pytest.mark.parametrize("priors", EVERY_KIND_OF_PRIOR)
def test_the_gradient_matches_finite_differences(priors):
    _, _, density, points = density_near_the_posterior(priors)
    for point, gradient in zip(points, density(points)[1], strict=True):
        steps = 1e-5 * np.eye(len(point))
        slopes = (density(point + steps)[0] - density(point - steps)[0]) / 2e-5
        assert gradient == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_a_path_that_cannot_supply_a_catch_is_impossible():
    _, _, density, points = density_near_the_posterior({})
    points[:, -15] = -500  # One year's biomass falls to almost nothing.
    assert np.isneginf(density(points)[0]).all()


def test_every_draw_can_supply_catches_that_take_most_of_the_stock():
    family = bm.Stock(initial_depletion=1.0)
    records = family.simulate(
        r=0.5, process_variance=0, catch=[60] * 8 + [720, 120, 0, 0, 5, 5, 10, 20], seed=3
    )
    fit = family.fit(records, seed=1)
    drawn = fit.parameters()
    biomass = drawn["biomass"][:, :-1]
    grown = biomass * (1 + drawn["r"][:, None] * (1 - biomass / drawn["K"][:, None]))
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


@pytest.mark.slow
@pytest.mark.parametrize("production", ["schaefer", "fox", "pella-tomlinson"])
@pytest.mark.parametrize("name", ["albacore", "hake", "swordfish"])
def test_real_stocks_fit_with_the_defaults(shared, name, production):
    diagnosis = bm.Stock(production=production).fit(shared / f"data/{name}.csv", seed=1).diagnosis
    assert diagnosis["divergences"] == 0
    assert diagnosis["r_hat"] < 1.01


def test_the_samplers_coordinates_have_no_funnel_where_the_catches_bound_the_supply():
    records = bm.Stock().simulate(years=45, r=0.7, observation_variance=0.04, process_variance=0.005, seed=1)
    drawn = bm.Stock().fit(records, seed=1).parameters()
    supply = drawn["free"][np.argsort(drawn["process_variance"]), 1]
    assert 0.55 < supply[:400].std() / supply[-400:].std() < 1.8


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
