"""A stored model is used only if it is what a fresh compile would give."""

import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytest

import bayesmdp as bm
from bayesmdp.native.density import Density
from bayesmdp.native.fingerprint import fingerprint
from bayesmdp.native.model_graph import graph_of
from bayesmdp.native.recipe import Recipe
from tests.catch_examples import layout, with_prior_catches

RECORDS = {"catch": [0, 1, 1, 0], "site": list("ABAB")}


def graph_key(model):
    graph = graph_of(model)
    return fingerprint([*graph.data, *graph.free], [graph.log_density, *graph.reported, *graph.start])


def test_a_class_that_is_defined_again_gets_its_own_model():
    def settled(mu):
        @dataclass(frozen=True, kw_only=True, repr=False)
        class Redefined(bm.Family):
            name = "redefined"

            def default_priors(self, records):
                return {}

            def model_data(self, records):
                return {}, {}

            def build(self, data):
                pm.Normal("x", mu, 1)

        return Redefined()

    records = bm.read_records(RECORDS)
    for mu in (50.0, 90.0, 50.0):
        assert Density(settled(mu).recipe(records))(np.zeros((1, 1)))[1].item() == pytest.approx(mu)
    recipes = [settled(10.0 * n).recipe(records) for n in range(12)]
    assert {recipe.key for recipe in recipes} == {None}
    assert len({graph_key(recipe.build()) for recipe in recipes}) == 12


def test_a_subclasss_own_field_gives_another_model():
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Shifted(bm.Lake):
        centre: float = 0.0

        def build(self, data):
            super().build(data)
            pm.Normal("extra", self.centre, 1)

    records = bm.read_records(RECORDS)
    recipes = [Shifted(centre=centre).settled(records).recipe(records) for centre in (1.0, 2.0, 1.0)]
    first, second, third = (graph_key(recipe.build()) for recipe in recipes)
    assert {recipe.key for recipe in recipes} == {None}
    assert first == third != second


@pytest.mark.parametrize(
    "family",
    [
        bm.Lake(catches="negative-binomial", formula="depth + gear", pool="angler"),
        bm.Run(catches="poisson", dynamics="drift", season=1, trip_effects=True),
    ],
)
def test_one_key_means_one_graph(family):
    recipes = []
    for seed, trips in enumerate((3, 5)):
        settled, _, records = with_prior_catches(family, layout(seed, trips), seed)
        recipes.append(settled.recipe(records))
    assert recipes[0].key == recipes[1].key is not None
    assert graph_key(recipes[0].build()) == graph_key(recipes[1].build()) is not None


def test_single_precision_neither_changes_the_density_nor_spoils_the_cache(tmp_path):
    script = """
import numpy as np, pymc as pm
from bayesmdp.native.density import Density
from bayesmdp.native.recipe import Recipe
def build():
    with pm.Model() as model:
        pm.Normal("x", 1000.1, 1)
    return model
print(Density(Recipe(build, key="one normal"))(np.zeros((1, 1)))[1].item())
"""
    for flags in ("floatX=float32", ""):
        environment = os.environ | {"PYTENSOR_FLAGS": flags, "BAYESMDP_CACHE": str(tmp_path)}
        run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert float(run.stdout) == pytest.approx(1000.1, abs=1e-9)


def test_the_gradient_by_a_scalar_is_not_lost():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean", 0, 10), pm.HalfNormal("sd"), observed=[1.0, 4.0])
    density, point = Density(Recipe(lambda: model)), np.array([0.3, -0.2])
    heights = density(point + 1e-6 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))[0]
    assert density(point[None])[1][0] == pytest.approx((heights[::2] - heights[1::2]) / 2e-6, rel=1e-5)
