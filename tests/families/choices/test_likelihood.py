import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.families.choices.batches import Batches
from bayesmdp.families.choices.casts import casts_of
from bayesmdp.families.choices.memory import Memory
from bayesmdp.families.choices.rules import RULES, mechanism
from tests.choice_oracles import plain_log_chances

# Maximum likelihood by an independent implementation: the filter's chances, then each rule's peak and parameters.
REFERENCES = {
    "mice_80_20": (
        (0.8, 0.2),
        (-2917.36, 2.381, 2.359, 0.892),
        (-2944.24, 2.506, 1.797, 0.509),
        (-2821.36, 1.835, 0.909, 0.499),
        (-3065.13, 3.920, 1.509),
    ),
    "mice_90_10": (
        (0.9, 0.1),
        (-2736.87, 2.073, 1.791, 0.903),
        (-2828.17, 2.061, 1.371, 0.635),
        (-2659.91, 1.906, 0.452, 0.413),
        (-2831.67, 3.376, 0.759),
    ),
    "people": (
        (0.8, 0.18),
        (-1081.65, 3.244, 1.083, 0.883),
        (-1127.80, 3.509, 0.474, 0.592),
        (-1055.46, 2.703, -0.423, 0.404),
        (-1187.28, 3.180, 0.273),
    ),
}


@pytest.mark.parametrize("file", REFERENCES)
def test_the_reference_likelihoods_and_estimates(shared, file):
    records, (chances, *peaks) = bm.read_records(shared / "data" / f"{file}.csv"), REFERENCES[file]
    for rule, (peak, *values) in zip(RULES, peaks, strict=True):
        options = {"p_high": chances[0], "p_low": chances[1]} if rule == "belief" else {}
        fit = bm.Choices(rule=rule, **options).fit(records, seed=1)
        point = {name: np.array([value]) for name, value in zip(RULES[rule], values, strict=True)}
        assert fit.family.log_forecast(point, records).sum() == pytest.approx(peak, abs=0.01)
        assert fit.diagnosis["divergences"] == 0
        for name, value in point.items():
            draws = fit.parameters()[name]
            assert abs(np.median(draws) - value) < 0.3 * draws.std()


def ragged(n_sites):
    """Eleven trips of different lengths, with missed steps."""
    rng = np.random.default_rng(n_sites)
    trip = np.repeat(np.arange(11), rng.integers(2, 30, 11))
    catch = np.where(rng.random(len(trip)) < 0.1, np.nan, rng.integers(2, size=len(trip)))
    return bm.read_records(
        pd.DataFrame({"trip": trip, "site": rng.integers(n_sites, size=len(trip)), "catch": catch})
    )


def stated(rule):
    return RULES[rule] | {
        "p_high": 0.7,
        "p_low": 0.25,
        "lapse": 0.1,
        "bias": 0.4,
        "bias_2": -0.3,
        "bias_3": 0.6,
    }


@pytest.mark.parametrize("n_sites", [2, 4])
@pytest.mark.parametrize("rule", RULES)
def test_the_kernel_and_its_gradient_match_a_plain_loop(rule, n_sites):
    records, values = ragged(n_sites), stated(rule)
    casts = casts_of(records)
    batches, numbers = Batches.of(casts), mechanism(rule, values, n_sites)
    chances = batches.chances(numbers[None])[np.arange(len(casts.choices)), casts.column("site")]
    np.testing.assert_allclose(np.log(chances), plain_log_chances(rule, values, records.table, records.sites))
    assert batches.by_trip(numbers[None]).sum() == pytest.approx(np.log(chances).sum())
    for name, value in values.items():
        sides = [values | {name: value + step} for step in (1e-6, -1e-6)]
        ahead, behind = (plain_log_chances(rule, one, records.table, records.sites).sum() for one in sides)
        move = np.subtract(*(mechanism(rule, one, n_sites) for one in sides))
        assert batches.gradient(numbers[None])[0] @ move == pytest.approx(ahead - behind, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize("stickiness", [0.5, 300])
def test_chances_too_small_to_multiply_are_scored(stickiness):
    records, values = bm.Choices(rule="trace").simulate(trips=2, steps=3000, seed=1), RULES["trace"]
    values = values | {"stickiness": stickiness}
    total = Batches.of(casts_of(records)).by_trip(mechanism("trace", values, 2)[None]).sum()
    assert total == pytest.approx(plain_log_chances("trace", values, records.table, records.sites).sum())


@pytest.mark.parametrize("rule", RULES)
def test_a_simulated_subject_follows_the_same_rule(rule):
    records, found = ragged(3), []
    for _, trip in records.table.groupby("trip"):
        memory, begun = Memory(mechanism(rule, stated(rule), 3)[None]), False
        for site, catch in zip(trip["site"].cat.codes, trip["catch"], strict=True):
            if seen := not np.isnan(catch):
                found += [memory.chances()[0, site]] * begun
                begun = True
            memory.update(np.array([site if seen else -1]), np.array([catch == 1]))
    np.testing.assert_allclose(
        np.log(found), plain_log_chances(rule, stated(rule), records.table, records.sites)
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_forecast_sees_neither_its_own_choice_nor_a_later_one(rule):
    records = bm.Choices(rule=rule).simulate(trips=1, steps=40, seed=1)
    table, numbers = records.table, mechanism(rule, stated(rule), 2)[None]
    late = (table["step"] >= 20).astype(int)
    changed = records.with_columns(
        site=pd.Categorical.from_codes(table["site"].cat.codes ^ late, records.sites),
        catch=table["catch"].astype(int) ^ late,
    )
    before, after = (Batches.of(casts_of(one)).chances(numbers) for one in (records, changed))
    np.testing.assert_array_equal(before[:20], after[:20])
    assert not np.allclose(before[20], after[20])
