import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmdp as bm
from bayesmdp.modelling.registry import BUILT_IN, family_type
from bayesmdp.study.study_file import read_study

STUDY = """\
family = "lake"
seed = 3
[columns]
catch = "truite pêchée"
[priors]
p_stay = "Beta(20, 2)"
[decision]
switch_cost = 0.4
horizon = 30
[policies]
patient = "Threshold(0.2)"
"""


def written(folder, content):
    path = folder / "study.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_every_table_reaches_the_analysis_and_arguments_win(tmp_path, lake_analysis):
    table = lake_analysis.fit.records.table.rename(columns={"catch": "truite pêchée"})
    analysis = bm.analyze(table, model=written(tmp_path, STUDY), horizon=20)
    assert (analysis.seed, analysis.decision.switch_cost, analysis.decision.horizon) == (3, 0.4, 20)
    assert analysis.fit.family.priors["p_stay"] == bm.Prior("Beta", 20, 2)
    assert analysis.comparison.policies["patient"].threshold == 0.2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = read_study(written(tmp_path, STUDY))
    assert read_study(written(tmp_path, STUDY.replace("\n", "\r\n").encode(encoding))) == clean


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "models").glob("*.toml")), ids=lambda p: p.name
)
def test_the_gallery_reads(path):
    assert read_study(path).family in BUILT_IN


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seed", "sead", "no key 'sead'"),
        ('"lake"', '"pond"', "no family 'pond'"),
        ('"lake"', "lake", "line 1"),
        ("switch_cost", "cost", "no setting 'cost'"),
        ("0.4", '"0.4"', "switch_cost"),
        ("Beta(20, 2)", "Beta(20)", "prior for p_stay"),
        ("[columns]", "[model]", "no option 'catch'"),
        ("seed = 3", "#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_with_its_file(tmp_path, old, new, cause):
    with pytest.raises(bm.InputError, match=rf"study\.toml.*{cause}"):
        read_study(written(tmp_path, STUDY.replace(old, new)))


scalars = st.sampled_from(
    [0, 1, -1, 2, 0.5, 1e300, 10**30, True, "", "a", "poisson", "Beta(1, 1)", "Normal(0, 1)"]
)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=5).map(json.dumps)
values |= st.sampled_from(["nan", "inf", "2020-01-01", "{a = 1}", "{a = [1]}"])


@settings(max_examples=400)
@given(st.data())
def test_any_values_give_a_study_or_our_own_error(tmp_path_factory, data):
    name = data.draw(st.sampled_from(list(BUILT_IN)))
    family = family_type(name)()
    keys = [f"model.{key}" for key in family.options()] + [
        f"decision.{key}" for key in vars(family.decision_type())
    ]
    keys += ["seed", "priors.p_stay", "columns.catch", "reading.sheet", "model"]
    entries = data.draw(st.dictionaries(st.sampled_from(keys), values, min_size=1, max_size=2))
    text = f'family = "{name}"\n' + "".join(f"{key} = {value}\n" for key, value in entries.items())
    with contextlib.suppress(bm.InputError):
        assert read_study(written(tmp_path_factory.getbasetemp(), text)).family == name


@settings(max_examples=200)
@given(st.integers(0, len(STUDY)), st.integers(0, 20), st.binary(max_size=8))
def test_any_damage_gives_a_study_or_our_own_error(tmp_path_factory, start, length, junk):
    clean = STUDY.encode()
    with contextlib.suppress(bm.InputError):
        study = read_study(
            written(tmp_path_factory.getbasetemp(), clean[:start] + junk + clean[start + length :])
        )
        assert study.family in (None, "lake")
