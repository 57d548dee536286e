"""Scenarios, and what `analyze` says of a stock."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.advice.standing import standing_of
from bayesmdp.families.stock.estimation import scenario_fits
from bayesmdp.modelling.check import Check
from bayesmdp.report.page import report_html
from tests.stock_examples import mixed_analysis, mixed_fit, usual_fit

STORED = Path(__file__).parents[2] / "data"


def test_scenarios_are_mixed_by_weight_and_each_keeps_its_own_model():
    fox, slow = (part.parameters() for part in scenario_fits(mixed_fit()).values())
    assert len(fox["r"]) == pytest.approx(3 * len(slow["r"]), rel=0.01)
    assert fox["b_msy"] == pytest.approx(fox["K"] / np.e)
    assert slow["b_msy"] == pytest.approx(slow["K"] / 2)
    assert np.median(slow["r"]) < 0.27 < usual_fit().summary()["median"]["r"]
    drawn = mixed_fit().parameters(8)
    assert mixed_fit().ensemble(8).parameters["shape"].tolist() == (1 + drawn["scenario"]).tolist()


def test_an_executor_fits_the_same_scenarios_and_a_file_keeps_them(tmp_path):
    class Counting(ThreadPoolExecutor):
        jobs = 0

        def submit(self, *arguments):
            self.jobs += 1
            return super().submit(*arguments)

    mixed_fit().save(tmp_path / "fit.nc")
    loaded = bm.load_fit(tmp_path / "fit.nc")
    with Counting(1) as executor:
        again = loaded.family.fit(loaded.records, seed=1, executor=executor)
    assert executor.jobs == 2
    assert again.summary().equals(mixed_fit().summary())


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["Schaefer, high start", "Schaefer, low start", "Fox, high start", "Fox, low start"]),
        ({"production": "fox"}, ["high start", "low start"]),
        ({"priors": {"initial_depletion": "Beta(5, 5)"}}, ["Schaefer", "Fox"]),
        ({"production": "fox", "initial_depletion": 1.0}, [""]),
        ({"scenarios": {}}, [""]),
    ],
)
def test_the_usual_scenarios_vary_only_what_the_user_left_open(options, names):
    members = bm.Stock(**options).with_usual_scenarios().members()
    assert list(members) == names
    for one in members.values():
        assert one.production == options.get("production", one.production)
        assert bm.Stock(**options).priors.items() <= one.priors.items()


def test_the_conclusion_gives_a_catch_that_the_advisor_repeats():
    analysis = mixed_analysis()
    own, advice = (
        analysis.policy_table.loc[analysis.recommended],
        analysis.fit.advisor(analysis.policy).advice,
    )
    assert float(advice.action) == pytest.approx(own["first_catch"])
    assert analysis.sentences.instruction.startswith(advice.sentence.partition(". ")[0])
    assert own["p_green"] >= 0.6 and own["yearly_risk"] <= 0.05
    assert {"Fmsy", "ICES rule", "optimal"} < set(analysis.policy_table.index)
    assert analysis.policy_table["risk"]["huge"] == pytest.approx(1)
    assert analysis.in_words["<b>$own$"] == "catch 2.0% of the estimated biomass"
    json.dumps(analysis.to_dict(), default=list)


def test_the_scenarios_rows_add_up_to_the_mixtures():
    analysis = mixed_analysis()
    [table] = (table for title, table in analysis.further.items() if "scenario" in title)
    assert table["weight"] @ table["yield"] == pytest.approx(
        analysis.policy_table["yield"][analysis.recommended], rel=0.01
    )


def test_a_failed_hindcast_makes_the_same_advice_doubtful():
    guidance = mixed_analysis().guidance
    failed = replace(guidance.fit, checks=(Check("hindcast", False, "No skill."),))
    standing, doubts = standing_of(failed, guidance.decision, guidance.recommendation, None)
    assert (standing, doubts[-1]) == ("doubtful", "No skill.")


def test_the_report_has_what_a_working_group_expects():
    page = report_html(mixed_analysis())
    parts = "Kobe II matrix", "under the recommended rule", "closing the fishery", "runs test", "MASE", "Mohn"
    assert [part for part in (*parts, "The hindcast:", "over its posterior") if part not in page] == []
    assert "<b>$own$" not in page


def test_a_stock_that_no_rule_can_save_in_time_is_closed_and_told_when_it_rebuilds():
    checked = replace(usual_fit(), checks=(Check("any", False, "A doubt."),))
    analysis = bm.analyze(checked, low_depletion=0.8, horizon=3)
    assert (analysis.recommended, analysis.standing) == ("closure", "doubtful")
    assert "No rule that allows a catch meets the standards" in analysis.sentences.instruction
    future = bm.families.stock.kobe_matrix(
        usual_fit(), [0], "p_below_limit", low_depletion=0.8, horizon=40
    ).loc[0]
    assert any(
        f"falls to 5% by {future.le(0.05).idxmax() + slip}" in " ".join(analysis.conclusion)
        for slip in (-1, 0, 1)
    )


def test_catches_alone_fit_with_a_prior_that_is_said_to_decide():
    table = usual_fit().records.table[["year", "catch"]]
    low, high = (
        bm.Stock(priors={"depletion": p}).fit(table, seed=1) for p in ("Beta(15, 35)", "Beta(35, 15)")
    )
    assert [fit.summary()["median"]["depletion"] for fit in (low, high)] == pytest.approx([0.3, 0.7], abs=0.1)
    analysis = bm.analyze(high)
    assert (analysis.standing, analysis.recommended) == ("doubtful", "constant catch")
    assert "the prior for depletion decides" in " ".join(analysis.conclusion)


def test_the_first_releases_fit_and_rule_open_with_their_own_settings(tmp_path):
    fit, policy = bm.load_fit(STORED / "stock_format_1.nc"), bm.load_policy(STORED / "stock_format_1.policy")
    assert (fit.family.production, fit.decision().most_risk, fit.decision().horizon) == ("fox", 0.3, 15)
    assert fit.summary()["median"]["msy"] == pytest.approx(759.4248)
    assert "above 1890" in repr(policy)
    # It has no cap at Fmsy, and no limit on change.
    advice = fit.advisor(policy).update(index=2500 * fit.summary()["median"]["q"])
    assert float(advice.action) == pytest.approx(0.527 * 2500)


def test_the_plan_can_be_followed_and_is_asked_for_more_by_a_higher_index():
    fit, plan = mixed_analysis().fit, mixed_analysis().comparison.policies["optimal"]
    last = fit.records.table["index"].iloc[-1]
    low, high = (float(fit.advisor(plan).update(catch=300, index=x * last).action) for x in (0.8, 1.6))
    assert low < high


def test_a_saved_rule_keeps_its_terms(tmp_path):
    mixed_analysis().policy.save(tmp_path / "rule.policy")
    assert bm.load_policy(tmp_path / "rule.policy").outlook.terms == mixed_analysis().policy.outlook.terms
