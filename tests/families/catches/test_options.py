import json

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.modelling.registry import named_family
from tests.catch_examples import layout, with_prior_catches


def settled(family, **columns):
    return family.settled(bm.read_records(columns))


def test_the_records_choose_the_options():
    plain = settled(bm.Lake(), site=["a", "b"], catch=[0, 1])
    assert (plain.catches, plain.site_effects, plain.day_effects) == ("caught-or-not", False, False)
    counts = settled(bm.Lake(), site=["a", "b", "a"], step=[0, 0, 1], catch=[0, 4, 2])
    assert (counts.catches, counts.site_effects, counts.day_effects) == ("negative-binomial", True, True)
    assert "negative-binomial counts" in counts.choices(None)[0]


def test_a_lake_that_was_fished_at_one_site_has_another():
    lake = settled(bm.Lake(), catch=[0, 3])
    assert (lake.sites, lake.site_effects) == (["site", "elsewhere"], False)


def test_settled_options_survive_json():
    family, parameters, records = with_prior_catches(
        bm.Run(formula="depth * gear", season=True, pool="angler"), layout()
    )
    again = named_family("run", json.loads(json.dumps(family.options())), family.priors)
    assert again.log_forecast(parameters, records) == pytest.approx(family.log_forecast(parameters, records))


def test_prior_draws_keep_the_order_and_the_zero_sums():
    family, _, records = with_prior_catches(
        bm.Lake(site_effects=True, pool="angler", movement="matrix"), layout()
    )
    drawn = family.draw_prior(records, 2000, 1)
    assert (drawn["p_low"] < drawn["p_high"]).all()
    assert drawn["p_high"].mean() == pytest.approx(2 / 3, abs=0.02)
    assert drawn["site_effect"].std(axis=0) == pytest.approx(0.7 * np.sqrt(2 / 3), abs=0.03)
    assert np.allclose(drawn["site_effect"].sum(axis=1), 0)
    assert np.allclose(drawn["group_effect"].sum(axis=1), 0)
    assert np.allclose(drawn["movement"].sum(axis=2), 1)


@pytest.mark.parametrize(
    ("options", "catch", "message"),
    [
        ({}, [0.5, 2], "whole fish"),
        ({"catches": "caught-or-not"}, [0, 2], "Write 1 for any catch"),
        ({"catches": "gaussian"}, [0, 2], "catches must be one of"),
        ({"sites": ["a", "c"]}, [0, 1], "no site 'b'"),
        ({"sites": ["a", "A"]}, [0, 1], "different names"),
        ({"sites": 1}, [0, 1], "sites must be a whole number from 2"),
        ({"season": True}, [0, 1], "needs dates"),
        ({"pool": "boat"}, [0, 1], "no column 'boat'"),
        ({"pool": "trip"}, [0, 1], "at least two"),
        ({"movement": "wild"}, [0, 1], "movement must be"),
        ({"day_effects": "yes"}, [0, 1], "true or false"),
        ({"priors": {"rate": "Gamma(1, 1)"}}, [0, 1], "no prior 'rate'"),
        ({"priors": {"site_effect": "Normal(1, 1)"}}, [0, 2], "sum to zero"),
        ({"priors": {"p_low": "Uniform(0.6, 1)", "p_high": "Uniform(0, 0.5)"}}, [0, 1], "always above p_low"),
    ],
)
def test_bad_options_and_records_are_named(options, catch, message):
    with pytest.raises(bm.InputError, match=message):
        bm.Lake(**options).model({"site": ["a", "b"], "catch": catch})
