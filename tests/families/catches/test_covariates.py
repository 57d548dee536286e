import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

import bayesmdp as bm
from bayesmdp.families.catches.covariates import Covariates
from tests.catch_examples import layout, with_prior_catches

ROWS = bm.read_records(layout().assign(catch=0).rename(columns={"effort": "Net Length"})).table


def learnt(formula, rows=ROWS):
    return Covariates.learnt(rows, formula, 0, [])


@pytest.mark.parametrize(
    "formula",
    [
        "depth",
        "depth * gear",
        "gear:depth",
        "log(net_length) + I(depth ** 2 / 3 - 1)",
        "C(net_length)",
        "(depth + gear + site) ** 2",
    ],
)
def test_formulas_give_formulaics_own_columns(formula):
    wanted = model_matrix(formula, ROWS.astype({"gear": object})).iloc[:, 1:]
    assert learnt(formula).values(ROWS) == pytest.approx(wanted.to_numpy(float))


def test_a_formula_may_name_the_catch_and_quote_a_header():
    assert learnt("catch ~ sqrt(`Net Length`) + `Net Length`").values(ROWS)[:, 1] == pytest.approx(
        ROWS["net_length"]
    )


@pytest.mark.parametrize(
    "call", ["open('{}', 'w')", "I(open('{}', 'w'))", "depth.to_csv('{}')", "{{open('{}', 'w')}}"]
)
def test_a_formula_runs_no_code(call, tmp_path):
    with pytest.raises(bm.InputError):
        learnt(call.format(tmp_path / "written"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("tide", "needs a column 'tide'"),
        ("catch", "needs a column 'catch'"),
        ("log(gear)", "needs numbers in 'gear'"),
        ("log(depth - 5)", "fails on these records"),
        ("I(depth + 9 ** 9 ** 9)", "fails on these records"),
        ("poly(depth, 2)", "cannot hold"),
        ("depth +", "Cannot read"),
        ("depth | gear", "Cannot read"),
        ("0 + depth", "drops the intercept"),
        ("I(depth * 0)", "varies"),
        ("(depth + gear + site) ** 40", "short text"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "short text"),
        ("C(depth) * angler", "over 200 columns"),
        (3, "short text"),
    ],
)
def test_bad_formulas_are_named(formula, message):
    with pytest.raises(bm.InputError, match=message):
        learnt(formula)


def test_later_rows_are_coded_as_the_fitted_ones_and_blanks_are_average():
    covariates = learnt("depth + gear")
    later = pd.DataFrame({"depth": [ROWS["depth"][3], np.nan], "gear": [ROWS["gear"][3], "harpoon"]})
    assert covariates.centred(later) == pytest.approx(np.stack([covariates.centred(ROWS)[3], np.zeros(3)]))


def test_blank_covariates_are_reported():
    table = layout().assign(depth=lambda table: table["depth"].mask(table.index < 2))
    family, _, records = with_prior_catches(bm.Lake(formula="depth"), table)
    assert family.choices(records)[-1] == "In 2 rows a blank covariate is taken to be average."


def test_a_plan_is_for_the_stated_effort_and_covariates():
    run = bm.Run(catches="poisson", formula="depth", season=1, pool="angler")
    family, p, records = with_prior_catches(run, layout())

    def fish(**settings):
        return family.problems(p, records, family.decision_type(**settings)).measures["fish"].values[0, 0, 0]

    assert fish(effort=8) == pytest.approx(4 * fish(effort=2))
    assert fish(covariates={"depth": 6}) == pytest.approx(
        fish(covariates={"Depth": 4}) * np.exp(2 * p["effect"][0, 0])
    )
    second, third = (fish(covariates={"angler": f"angler {n}"}) for n in (2, 3))
    assert second / third == pytest.approx(np.exp(p["group_effect"][0, 2] - p["group_effect"][0, 3]))
    assert fish(covariates={"date": "2031-03-05"}) != pytest.approx(fish(covariates={"date": "2031-03-15"}))
    for wrong in ({"tide": 1}, {"dep": 1}, {"angler": "nobody"}, {"date": "soon"}, {"depth": "deep"}):
        with pytest.raises(bm.InputError):
            fish(covariates=wrong)
