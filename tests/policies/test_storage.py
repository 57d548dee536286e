import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import bayesmdp as bm
from bayesmdp.policies import storage
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.policies.table import TablePolicy
from tests.examples import lake, tiger

FORMAT_1 = Path(__file__).parents[1] / "data" / "tiger_format_1.policy"
# Listen until one side leads by two, and then open the other door.
ACTIONS, SUCCESSORS = [0, 0, 0, 2, 1], [[1, 2], [3, 0], [0, 4], [0, 0], [0, 0]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "best.policy"


def tiger_policy():
    return AlphaPolicy(tiger(), ACTIONS, SUCCESSORS)


def reloaded(policy, path):
    policy.save(path)
    return bm.load_policy(path)


def rewritten(path, change):
    with zipfile.ZipFile(FORMAT_1) as old, zipfile.ZipFile(path, "w") as new:
        contents = json.loads(old.read("policy.json"))
        change(contents)
        for name in old.namelist():
            new.writestr(name, json.dumps(contents) if name == "policy.json" else old.read(name))
    return path


def test_a_policy_of_format_1_still_earns_the_tigers_published_value():
    policy = bm.load_policy(FORMAT_1)
    assert policy.value([0.5, 0.5]) == pytest.approx(19.3714, abs=1e-4)
    assert [policy.action([p, 1 - p]) for p in (0.01, 0.5, 0.99)] == [1, 0, 2]


def test_a_policy_brings_its_whole_model(path):
    dense = lake(discount=0.9)
    model = bm.POMDP(
        sp.csr_array(dense.transition.reshape(8, 4)),
        dense.observation,
        dense.reward,
        0.9,
        dense.initial,
        observation_reward=dense.observation_reward,
        known=dense.known,
        actions=["=près", "far away"],
        measures={"moves": bm.Measure(-4 * dense.reward)},
    )
    policy = AlphaPolicy(model, [0, 1], [[1, 0], [0, 1]], start=1)
    loaded = reloaded(policy, path)
    assert np.array_equal(loaded.vectors, policy.vectors)
    assert (loaded.start, loaded.model.actions, loaded.model.states) == (1, model.actions, range(4))
    assert np.array_equal(loaded.model.known, model.known)
    assert np.array_equal(loaded.model.measures["moves"].values, model.measures["moves"].values)


@pytest.mark.parametrize("table", [[1, 0], [[1, 0], [0, 0], [1, 1]], [[0.25, 0.75], [1.0, 0.0]]])
def test_tables_keep_their_kind_and_names(path, table):
    policy = TablePolicy(np.array(table), ("low", "high"), range(2))
    loaded = reloaded(policy, path)
    assert (loaded.tolist(), loaded.horizon, loaded.to_dict()) == (table, policy.horizon, policy.to_dict())


@pytest.mark.parametrize(
    "policy",
    [
        bm.Controller([0, 1], [[1, 0], [0, 1]], 1, 7),
        bm.Threshold(0.3, lake()),
        bm.Stay(),
        bm.RandomPolicy([0.2, 0.8]),
    ],
    ids=lambda policy: type(policy).__name__,
)
def test_rules_and_controllers_come_back(path, policy):
    loaded = reloaded(policy, path)
    assert (type(loaded), repr(loaded), loaded.horizon) == (type(policy), repr(policy), policy.horizon)
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_a_rule_loads_in_a_process_that_has_not_imported_it(path):
    bm.HarvestRate(0.25).save(path)
    code = f"import bayesmdp as bm; print(bm.load_policy({str(path)!r}).rate)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.25"


def test_a_users_function_is_refused_and_harms_no_earlier_file(path):
    tiger_policy().save(path)
    with pytest.raises(bm.InputError, match="holds no code"):
        bm.BeliefRule(lambda belief: 0).save(path)
    assert bm.load_policy(path).actions.tolist() == ACTIONS
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_format_is_named(path):
    with pytest.raises(bm.InputError, match="format 2, from a newer"):
        bm.load_policy(rewritten(path, lambda contents: contents.update(format=2, policy=None)))


@pytest.mark.parametrize(
    ("kind", "module"),
    [("Counter", "collections"), ("Path", "bayesmdp.policies.storage"), ("solve", "bayesmdp.planning.solve")],
)
def test_a_file_can_name_only_the_packages_own_records(path, kind, module):
    with pytest.raises(bm.InputError, match="not a saved policy") as refusal:
        bm.load_policy(rewritten(path, lambda contents: contents["policy"].update(kind=kind, module=module)))
    assert str(refusal.value.__cause__) in (kind, module)


def test_rules_and_tables_of_format_1_open_whole_though_their_classes_moved():
    old = {file.stem: bm.load_policy(file) for file in FORMAT_1.with_name("policies_format_1").iterdir()}
    assert old["table"].to_dict(step=0) == {"low": "rest", "high": "fish"} and old["table"].horizon == 2
    assert (type(old["rest"]), old["rest"].below, old["rest"].steps) == (bm.Rest, 2, 3)
    assumed = old["threshold"].model
    assert old["threshold"].threshold == 0.35 and assumed.expected_reward.max() == pytest.approx(0.455)
    for name, rule, known in (
        ("hockey_stick", bm.HockeyStick(0.2, 100, 400), False),
        ("escapement", bm.Escapement(300), True),
    ):
        stock = bm.Stock().problem(known_biomass=known)
        same = type(rule)(
            **{k: v for k, v in vars(rule).items() if k != "outlook"}, outlook=old[name].rule.outlook
        )
        assert repr(old[name]) == repr(rule) and len(same.outlook.biomass) == len(same.outlook.grown) > 10
        assert np.ptp(bm.compare({"old": old[name], "new": same}, stock, 5).table["mean"]) == 0


def test_500_damaged_copies_load_unchanged_or_are_refused(path):
    tiger_policy().save(path)
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for copy in range(500):
        damaged, at = bytearray(content), int(rng.integers(len(content)))
        flipped, zeroed = bytes([content[at] ^ 1 << rng.integers(8)]), bytes(len(content[at : at + 512]))
        if copy % 3:
            part = flipped if copy % 3 == 1 else zeroed
            damaged[at : at + len(part)] = part
        path.write_bytes(damaged if copy % 3 else damaged[:at])
        try:
            bm.load_policy(path).save(path)
        except bm.InputError:
            refused += 1
        else:
            assert path.read_bytes() == content
    assert refused > 400


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(bm.InputError, match=r"no \.csv file"):
        tiger_policy().save(tmp_path / "p.csv")
    assert not list(tmp_path.iterdir())


def test_what_is_too_large_is_neither_saved_nor_loaded(path, monkeypatch):
    monkeypatch.setattr(storage, "MOST_UNPACKED_BYTES", 100)
    with pytest.raises(bm.InputError, match="unpacks to more"):
        bm.load_policy(FORMAT_1)
    with pytest.raises(bm.InputError, match="too large"):
        tiger_policy().save(path)


def solver_files(policy, folder):
    policy.save(folder / "p.alpha")
    policy.save(folder / "p.pg")
    blocks = [block.split("\n") for block in (folder / "p.alpha").read_text().split("\n\n")[:-1]]
    graph = np.loadtxt(folder / "p.pg", int, ndmin=2)
    assert graph[:, :2].tolist() == [[node, int(action)] for node, (action, _) in enumerate(blocks)]
    return np.array([values.split() for _, values in blocks], float), graph[:, 1], graph[:, 2:]


def backed_up(model, actions, onward):
    future = np.einsum("snt,nto,not->ns", model.transition[:, actions], model.observation[actions], onward)
    return model.reward[:, actions].T + model.discount * future


def test_the_alpha_and_pg_files_satisfy_the_bellman_equation(tmp_path):
    vectors, actions, successors = solver_files(tiger_policy(), tmp_path)
    assert vectors == pytest.approx(backed_up(tiger(), actions, vectors[successors]))


def test_with_a_horizon_successors_number_the_vectors_of_the_next_step(tmp_path):
    actions, successors = [0, 1, 2, 0, 0, 0], [[0, 0], [1, 1], [2, 2], [0, 0], [2, 1], [4, 3]]
    policy = AlphaPolicy(tiger(), actions, successors, 5, [0, 3, 5, 6])
    vectors, actions, successors = solver_files(policy, tmp_path)
    assert vectors == pytest.approx(backed_up(tiger(), actions, policy.vectors[3:5][successors]))


def test_a_controllers_graph_starts_at_node_0_and_vectors_alone_have_no_successors(tmp_path):
    bm.Controller([0, 1], [[0, 0], [0, 1]], start=1).save(tmp_path / "p.pg")
    assert np.loadtxt(tmp_path / "p.pg").tolist() == [[0, 1, 1, 0], [1, 0, 1, 1]]
    AlphaPolicy(tiger(), [2], stated_vectors=[[1, 2]]).save(tmp_path / "p.pg")
    assert (tmp_path / "p.pg").read_text().split() == ["0", "2", "-", "-"]
    with pytest.raises(bm.InputError, match="for other programs"):
        bm.load_policy(tmp_path / "p.pg")
    with pytest.raises(bm.InputError, match="alpha vectors"):
        bm.Stay().save(tmp_path / "p.alpha")
