from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayesmdp as bm
from tests.stock_examples import rebuilt_fit, usual_fit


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
    assert (advice.action, sum(advice.belief.values())) == ("400", pytest.approx(1))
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
        ({"index": 0}, "in 2021"),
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


def test_the_whole_flow_recommends_a_rule_within_the_limit():
    own = {"cautious": "HarvestRate(0.02)"}
    analysis = bm.analyze(rebuilt_fit(), most_risk=0.1, low_depletion=0.45, policies=own)
    measures = analysis.comparison.measures
    assert measures["risk"][analysis.recommended] < 0.15 < measures["risk"]["optimal"]
    assert measures["yield"][analysis.recommended] > measures["yield"]["cautious"]
    assert analysis.in_words["cautious"] == "catch 2.0% of the estimated biomass"


def test_a_limit_that_nothing_keeps_gets_the_safest_rule():
    analysis = bm.analyze(usual_fit(), most_risk=0.01, low_depletion=0.5)
    risk = analysis.comparison.measures["risk"]
    assert analysis.conclusion[0].startswith(
        "None of these policies keeps risk at most 0.01. To come nearest, "
    )
    assert risk[analysis.recommended] == pytest.approx(risk.min(), rel=0.05)
