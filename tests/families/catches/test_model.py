"""The PyMC graph, the forecasts, the simulator and the planner hold one model."""

import numpy as np
import pymc as pm
import pytest
from pytensor.compile.mode import Mode
from scipy import stats

import bayesmdp as bm
from tests.catch_examples import layout, one_draw, plain_log_likelihood, with_prior_catches

# Python evaluates these graphs sooner than Numba would compile them.
UNCOMPILED = Mode(linker="py", optimizer=None)
FAMILIES = {
    "caught-or-not lake": bm.Lake(catches="caught-or-not", site_effects=True, priors={"p_low": "Beta(2, 5)"}),
    "full lake": bm.Lake(
        catches="negative-binomial",
        movement="matrix",
        formula="depth + gear",
        season=1,
        pool=["angler", "year"],
    ),
    "drifting run": bm.Run(
        catches="negative-binomial", dynamics="drift", trip_effects=True, day_effects=False
    ),
    "Poisson run": bm.Run(catches="poisson", levels=3, day_effects=False),
}


def evaluated(model, outputs, point):
    graphs = model.replace_rvs_by_values(outputs)
    return model.compile_fn(graphs, inputs=model.value_vars, mode=UNCOMPILED, on_unused_input="ignore")(point)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_graph_and_the_forecasts_give_one_likelihood(name):
    family, _, records = with_prior_catches(FAMILIES[name], layout())
    model, rng = family.model(records), np.random.default_rng(0)
    start = pm.initial_point.make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={},
        return_transformed=True,
    )
    point = {
        v.name: rng.normal(s.eval(mode=UNCOMPILED), 0.3) for v, s in zip(model.value_vars, start, strict=True)
    }
    named = model.free_RVs + model.deterministics
    *values, likelihood = evaluated(model, [*named, model.observedlogp], point)
    parameters = one_draw(**{variable.name: value for variable, value in zip(named, values, strict=True)})
    assert family.log_forecast(parameters, records).sum() == pytest.approx(likelihood, abs=1e-8)
    assert family.draw_prior(records, 1).keys() <= parameters.keys()


@pytest.mark.parametrize(
    "name", [pytest.param(k, marks=[pytest.mark.slow] * ("lake" in k)) for k in FAMILIES]
)
def test_pymcs_predictive_samplers_work_on_the_model(name):
    family, parameters, records = with_prior_catches(FAMILIES[name], layout(trips=2, steps=4))
    # Chances are put in order by many tries, which Python would take long over.
    mode = "NUMBA" if family.has_chances else UNCOMPILED
    model, how = family.model(records), {"random_seed": 1, "compile_kwargs": {"mode": mode}}
    prior = pm.sample_prior_predictive(150, model, **how)
    assert prior["prior_predictive"]["catch"].shape == (1, 150, records.rows)
    for variable, values in family.draw_prior(records, 2000, 1).items():
        drawn = prior["prior"][variable].to_numpy().reshape(150, -1)[:, 0]
        assert stats.ks_2samp(drawn, values.reshape(2000, -1)[:, 0]).pvalue > 1e-4, variable
    same = prior["prior"].to_dataset().isel(draw=[0] * 300).assign_coords(draw=range(300))
    drawn = pm.sample_posterior_predictive(same, model, progressbar=False, **how)["posterior_predictive"][
        "catch"
    ]
    first = {variable: same[variable].to_numpy()[0] for variable in parameters}
    ours = family.design(records).replicate(first, np.random.default_rng(1))
    assert stats.mannwhitneyu(drawn[0].sum(axis=1), ours.sum(axis=1)).pvalue > 1e-4
    assert "catch" in pm.model_to_graphviz(model).source


def test_the_likelihood_of_a_full_lake_is_the_plain_one():
    table = layout().assign(site=lambda table: table["site"].str.lower())
    family, p, records = with_prior_catches(
        bm.Lake(catches="negative-binomial", movement="matrix", formula="depth", pool="angler"), table
    )
    p["day_sd"][:] = 0.5
    records = records.with_columns(catch=records.table["catch"].mask(records.table.index % 24 < 4))
    rows, site = records.table, records.table["site"].cat.codes
    shift = p["site_effect"][0, site] + p["group_effect"][0, rows["angler"].astype(str).str[-1].astype(int)]
    shift += p["effect"][0, 0] * (rows["depth"] - rows["depth"].mean())
    means = p["rate"][0, np.eye(3, dtype=int)[site]] * (np.exp(shift) * rows["effort"]).to_numpy()[:, None]
    wanted = plain_log_likelihood(
        rows, p["movement"][0], means, catches=family.catches, shape=p["shape"][0], day_sd=0.5
    )
    assert family.log_forecast(p, records).sum() == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        (bm.Lake(), {"p_stay": 0.8, "p_high": 0.6, "p_low": 0.1}),
        (bm.Lake(sites=3, day_effects=True), {"p_stay": 0.8, "p_high": 0.6, "p_low": 0.1, "day_sd": 0.8}),
        (
            bm.Lake(sites=7, catches="poisson"),
            {"p_stay": 0.8, "rate": [0.5, 2], "site_effect": np.linspace(-0.3, 0.3, 7)},
        ),
        (
            bm.Run(sites=2, day_effects=True),
            {"p_stay": [0.9, 0.9], "rate": [0.3, 1], "shape": 4, "day_sd": 0.3},
        ),
    ],
)
def test_the_likelihood_the_simulator_and_the_planner_agree(family, parameters):
    """With a group for each count, the planner's own filter gives the records' likelihood."""
    each_count = {"catch_groups": range(1, 20)}
    records = family.simulate(**parameters, policy=bm.RandomPolicy(), trips=300, steps=10, seed=1)
    problem, settled, draw = (
        family.problem(**parameters, **each_count),
        family.settled(records),
        one_draw(**parameters),
    )

    table = records.table[records.table["trip"].cat.codes < 20]
    actions = table["site"].cat.codes.to_numpy() % problem.n_actions
    observations = table["catch"].fillna(problem.n_observations - 1).to_numpy(int)
    trips = zip(actions.reshape(20, -1), observations.reshape(20, -1), strict=True)
    planned = sum(bm.forward_filter(problem, *trip).log_likelihood for trip in trips)
    assert settled.log_forecast(draw, bm.Records(table)).sum() == pytest.approx(planned, abs=1e-4)

    caught = records.table.groupby("trip")["catch"].sum()
    expected = bm.evaluate(bm.RandomPolicy(), problem, horizon=10).measures["fish"]
    assert abs(caught.mean() - expected) < 4 * caught.sem()
    surprises = records.usable["catch"] - settled.mean_forecast(draw, records)[0]
    assert abs(surprises.mean()) < 4 * surprises.sem()


def test_forecast_draws_have_the_forecast_mean():
    family, parameters, records = with_prior_catches(FAMILIES["caught-or-not lake"], layout(trips=1))
    many = {name: values.repeat(2000, axis=0) for name, values in parameters.items()}
    drawn = family.draw_forecast(many, records, 1).mean(axis=0)
    assert drawn == pytest.approx(family.mean_forecast(parameters, records)[0], abs=0.05)


def test_the_prior_of_the_chances_is_their_product_where_they_are_in_order():
    family = bm.Lake(priors={"p_high": "Beta(3, 2)", "p_low": "Beta(2, 5)"})
    model = family.model({"catch": [0, 1]})
    terms = model.logp([model["p_high"], model["p_low"]], jacobian=False, sum=False)
    point = {value.name: np.array(0.4) for value in model.value_vars}
    *density, p_high, p_low = evaluated(model, [*terms, model["p_high"], model["p_low"]], point)
    assert p_low < p_high
    assert sum(density) == pytest.approx(stats.beta.logpdf(p_high, 3, 2) + stats.beta.logpdf(p_low, 2, 5))


@pytest.mark.parametrize("family", [bm.Lake(catches="caught-or-not"), bm.Run(catches="negative-binomial")])
def test_nothing_depends_on_the_unit_of_effort(family):
    found = []
    for unit in (1, 60):
        settled, parameters, records = with_prior_catches(family, layout().eval(f"effort = effort * {unit}"))
        problem = settled.problems(parameters, records, settled.decision_type())
        found.append([*settled.log_forecast(parameters, records)[0], *problem.expected_reward.ravel()])
    assert found[0] == pytest.approx(found[1])


def test_settled_options_hold_for_a_part_of_the_records():
    family, parameters, records = with_prior_catches(FAMILIES["full lake"], layout())
    part = records.subset(records.table.index < 6)
    assert family.settled(part) == family
    assert family.log_forecast(parameters, part) == pytest.approx(
        family.log_forecast(parameters, records)[:, :2]
    )
    assert family.recipe(part).key == family.recipe(records).key


def test_without_a_hidden_state_the_past_says_nothing():
    family, parameters, records = with_prior_catches(bm.Run(catches="poisson", site_effects=False), layout())
    forecast = family.without_hidden_state().mean_forecast(parameters, records)[0]
    assert forecast == pytest.approx(parameters["rate"][0, 0] * records.table["effort"])


def test_a_long_gap_costs_no_more_than_a_short_one():
    records = bm.read_records({"step": [0, 1, 1_000_000], "catch": [0, 1, 1]})
    assert len(bm.Lake().settled(records).recipe(records).data["order_moves"]) < 100
