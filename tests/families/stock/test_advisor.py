from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from bayesmdp.families.stock.management import assessment_of, world_of
from tests.stock_examples import usual_fit


def index_for(biomass):
    return biomass * usual_fit().summary()["median"]["q"]


@cache
def bound_rule():
    return bm.HarvestRate(0.2).bind(usual_fit().ensemble(16).mean())


@cache
def plan():
    with pytest.warns(bm.ConvergenceWarning):
        return bm.solve(usual_fit().ensemble(16).mean(), effort=0.02).policy


def test_a_rule_sets_the_catch_from_the_latest_index():
    advisor = usual_fit().advisor(bound_rule())
    present = np.median(usual_fit().parameters()["biomass"][:, -1])
    assert float(advisor.advice.action) == pytest.approx(0.2 * present, abs=40)
    assert "forecast" in advisor.advice.sentence
    advice = advisor.update(index=index_for(2000))
    assert (float(advice.action), sum(advice.belief.values())) == pytest.approx((400, 1))
    assert "in 2021" in advice.sentence
    advisor.update(catch=400)
    assert "Catch 500 in 2022" in advisor.update(index=index_for(2500)).sentence


@pytest.mark.parametrize("policy", [bound_rule, plan])
@pytest.mark.parametrize("first_year", [{}, {"catch": 300}])
def test_a_higher_index_raises_the_catch_and_the_hope(policy, first_year):
    present, advice = np.median(usual_fit().parameters()["biomass"][:, -1]), []
    for change in (0.75, 1.4):
        advisor = usual_fit().advisor(policy())
        advisor.update(**first_year)
        advice.append(advisor.update(index=index_for(change * present)))
    assert float(advice[0].action) < float(advice[1].action)
    assert advice[0].belief["above Bmsy"] < advice[1].belief["above Bmsy"]


def test_a_file_may_repeat_the_fitted_years():
    new = pd.DataFrame(
        {"year": [2021, 2022], "catch": [300, None], "index": index_for(np.array([2000, 2200]))}
    )
    whole = pd.concat([usual_fit().records.table[list(new)], new])
    assert usual_fit().advisor(plan()).read(whole) == usual_fit().advisor(plan()).read(new)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"year": 2023, "index": 4}, "2021|2022"),
        ({"year": 2022, "catch": 100}, "no row for 2021"),
        ({"year": 2010, "index": 4}, "at least 2021"),
        ({"index": -1}, "in 2021"),
        ({"catch": -1}, "catch of 2021"),
        ({"index": 4000}, "too far from what the fit expected"),
        ({"catch": 1e6}, "too far from what the fit expected"),
        ({"site": "left"}, "no 'site'"),
    ],
)
def test_a_faulty_row_is_refused_and_leaves_no_trace(row, message):
    advisor = usual_fit().advisor(bound_rule())
    before = advisor.advice
    with pytest.raises(bm.InputError, match=message):
        advisor.update(**row)
    assert advisor.update() == before


@pytest.mark.parametrize("settings", [{}, {"lag": 0}, {"lag": 2, "fixed_years": 3, "overrun": 0.1}])
def test_for_twenty_years_an_advisor_sets_the_catches_that_were_simulated(settings):
    fit, decision = usual_fit(), usual_fit().decision(**settings)
    rule, world = (
        bm.HockeyStick(0.18, 900, 2400, outlook=assessment_of(fit, decision)),
        world_of(fit, decision, 1),
    )
    quota, catch, biomass = (values[:, 0] for values in world.under(rule))
    index = world.grid.q * biomass * world._luck[1][:, 0]
    for year in (0, 1, 2, 3, 4, 19):
        known = np.arange(year + 1) <= year - decision.lag
        # The simulation takes the fit to hold all that is known in the first year.
        known[0] &= decision.lag > 0
        rows = {
            "year": 2021 + np.arange(year + 1),
            "catch": [*catch[:year], np.nan],
            "index": np.where(known, index[: year + 1], np.nan),
        }
        advisor = fit.advisor(rule, **settings)
        advice = advisor.read(pd.DataFrame(rows)) if year else advisor.advice
        assert float(advice.action) == pytest.approx(quota[year])


def test_a_collapse_that_the_fit_did_not_expect_cuts_the_catch_and_asks_for_a_new_fit():
    advice = usual_fit().advisor("HarvestRate(0.2)").update(catch=300, index=index_for(200))
    assert float(advice.action) == pytest.approx(40)
    assert "fit again" in advice.sentence
