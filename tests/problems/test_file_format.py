import re

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayesmdp as bm
from bayesmdp.problems import reading
from tests.examples import lake, random_pomdp, tiger

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

MDP = "discount: 0.9\nvalues: reward\nstates: low mid high\nactions: wait fish\n"
POMDP = MDP + "observations: miss bite\n"
REST = "T: * identity\nO: * uniform\n"
TIGER = """# The tiger, with every liberty that the format allows.
values:cost states: left right actions: listen open-left open_right  # in any order
observations: 2 discount: + 9.5e-1
start include: left 1
T:listen identity
T: open-left uniform
T: 2 : * .5
   5.E-1
O: * uniform
O: listen 0.85 0.15 0.15 0.85
R: * : * : * : * - 10
R:listen:*:*:* +1
R: open-left : left : * 100 100
R: open_right : right 100 100 100 100.
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "p.pomdp").write_bytes(text if isinstance(text, bytes) else text.encode())
        return bm.read_problem(tmp_path / "p.pomdp", **options)

    return read_text


def assert_alike(first, second):
    assert (type(first), first.discount) == (type(second), second.discount)
    assert abs(first.sparse_transition - second.sparse_transition).max() < 1e-14
    for name in ("expected_reward", "initial", "available", *["observation"] * isinstance(first, bm.POMDP)):
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), rtol=1e-13, atol=1e-13)


def round_trip(problem, folder):
    bm.write_problem(problem, folder / "copy.pomdp")
    copy = bm.read_problem(folder / "copy.pomdp")
    assert_alike(problem, copy)
    assert (copy.states, copy.actions, copy.observations) == (
        problem.states,
        problem.actions,
        problem.observations,
    )
    return copy


@pytest.mark.parametrize(
    "saved",
    [
        TIGER,
        TIGER.replace("\n", "\r"),
        TIGER.replace(" ", "\t"),
        TIGER.encode("utf-16"),
        "\ufeff" + TIGER.replace("right", "a\u0300_droite"),
    ],
)
def test_the_tiger(read, saved):
    assert_alike(read(saved), tiger())


@pytest.mark.parametrize(
    ("start", "belief"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: 0.25 0 0.75", [1, 0, 3]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: high", [0, 0, 1]),
        ("start: low high", [1, 0, 1]),
        ("start include: 1 high", [0, 1, 1]),
        ("start exclude: mid", [1, 0, 1]),
    ],
)
def test_starts_and_reset(read, start, belief):
    problem, belief = read(f"{POMDP}{start}\n{REST}T: fish : low reset"), np.divide(belief, sum(belief))
    assert problem.initial == pytest.approx(belief)
    assert problem.transition[0, 1] == pytest.approx(belief)


def test_an_mdp_whatever_the_extension(read):
    mdp = read(
        MDP + "start: 2\nT: wait identity\nT: fish : * reset\nR: wait 1 0 0 0 2 0 0 0 3\nR: fish : low 0 0 7"
    )
    assert isinstance(mdp, bm.MDP) and mdp.initial.tolist() == [0, 0, 1]
    assert mdp.expected_reward.tolist() == [[1, 7], [2, 0], [3, 0]]


def test_rounded_rows_are_rescaled(read):
    transition = read(MDP + "T: * : * 0.333335 0.333335 0.333335").transition
    assert transition == pytest.approx(np.full((3, 2, 3), 1 / 3), abs=1e-15)


def test_the_callers_discount_supplies_or_replaces(read):
    without = POMDP.replace("discount: 0.9", "") + REST
    assert read(without, discount=0.5).discount == read(POMDP + REST, discount=0.5).discount == 0.5


def test_wildcards_stay_sparse_in_a_large_problem(read):
    sizes = "discount: 0.9 values: reward states: 50000 actions: 2 observations: 20\n"
    problem = read(sizes + "T: * : * : * 0\n" + REST + "R: * : * : * : * 2\nR: 1 : * : 7 : 3 22")
    assert problem.sparse_transition.nnz == 100_000
    assert problem.expected_reward[6:8] == pytest.approx(np.array([[2, 2], [2, 3]]))


@pytest.mark.parametrize("sparse", [False, True])
@with_files
@given(seed=st.integers(0, 10**6))
def test_later_entries_replace_earlier_ones_cell_by_cell(read, monkeypatch, sparse, seed):
    """Random entries of every form, against dense arrays that are assigned in the same order."""
    rng = np.random.default_rng(seed)
    tables = {"T": np.zeros((2, 3, 3)), "O": np.zeros((2, 3, 2)), "R": np.zeros((2, 3, 3, 2))}
    lines = []

    def assign(letter, cited, values):
        lines.append(f"{letter}: {' : '.join(map(str, cited))}\n{' '.join(map(str, np.ravel(values)))}")
        tables[letter][tuple(slice(None) if at == "*" else at for at in cited)] = values

    for letter in rng.choice(list(tables), 12):
        shape = tables[letter].shape
        count = len(shape) - rng.integers(3)
        cited = ["*" if rng.random() < 0.4 else int(rng.integers(size)) for size in shape[:count]]
        assign(letter, cited, rng.integers(3, size=shape[count:]) / 8 * (-24 if letter == "R" else 1))
    for letter in "TO":
        for action, state in np.ndindex(2, 3):
            assign(letter, [action, state, 0], 1 - tables[letter][action, state, 1:].sum())
    if sparse:
        monkeypatch.setattr(reading, "MOST_CELLS", 17)
    problem = read(POMDP + "\n".join(lines))
    assert problem.is_sparse == sparse
    assert np.array_equal(problem.sparse_transition.toarray().reshape(3, 2, 3), tables["T"].swapaxes(0, 1))
    assert np.array_equal(problem.observation, tables["O"])
    assert problem.expected_reward == pytest.approx(np.einsum("ast,ato,asto->sa", *tables.values()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "is empty"),
        ("site,catch\na,1", "line 1: 'site,catch' does not open a statement"),
        (MDP.replace("discount: 0.9", ""), "no 'discount:' line"),
        (MDP.replace("0.9", "1.1"), "line 1: the discount must be a number from 0 to 1"),
        (MDP.replace("0.9", "0,9"), "line 1: the discount must be a number"),
        (MDP.replace("reward", "profit"), "line 2: values must be"),
        (MDP.replace("mid", "low"), "line 3: the name 'low' is used twice"),
        (MDP.replace("mid", "reset"), "line 3: 'reset' is a word of the format"),
        (MDP.replace("mid", "2nd"), "line 3: 'states:' takes one count, or names"),
        (MDP.replace("low mid high", "0"), "line 3: the limit is 1 to"),
        (MDP + "actions: 2", "line 5: 'actions:' is given a second time"),
        (MDP + "start: 0.5 0.5 0", "line 5: an MDP starts in one state"),
        (MDP + "start include: low", "line 5: an MDP starts in one state"),
        (MDP + REST, "line 6: an O: entry needs"),
        (MDP + "T: * identity\nR: * : * : * : * 1", "line 6: too many colons.*is an MDP"),
        (MDP + "start: low\nT: * identity\nT: fish : mid reset", "line 7: .*state 'mid' sum to 2"),
        (POMDP + "start: 1", "line 6: the start needs a probability for each of 3"),
        (POMDP + "start: 0.5 0.5 0.5", "line 6: the start probabilities sum to 1.5"),
        (POMDP + "start include: *", "line 6: the start cannot use"),
        (POMDP + "start exclude: 0 1 2", "line 6: the start excludes every state"),
        (POMDP + REST + "start: low", "line 8: 'start:' must come before"),
        (POMDP + REST + "T: swim identity", "line 8: there is no action 'swim'"),
        (POMDP + REST + "T: wait : Low : low 1", "line 8: there is no state 'Low'"),
        (POMDP + REST + "T: wait : 3 : 0 1", "line 8: there is no state '3'"),
        (POMDP + REST + "T: wait : low\n1 0", "line 8: this T: entry needs 3 numbers, but has 2"),
        (POMDP + REST + "T: wait : low 1 0 0 0", "line 8: this T: entry needs 3 numbers, but has 4"),
        (POMDP + REST + "T: wait : low\n1 0\n-0.5", "line 10: a probability must be"),
        (POMDP + REST + "T: wait : low : mid 0.001", "line 8: .*action 'wait', state 'low' sum to 1.001"),
        (POMDP + REST + "T: wait : low : low : 1", "line 8: too many colons"),
        (POMDP + REST + "T: wait : low identity", "line 8: .*not 'identity'"),
        (POMDP + REST + "T: wait reset", "line 8: .*not 'reset'"),
        (POMDP + REST + "O: wait identity", "line 8: .*not 'identity'"),
        (POMDP + REST + "R: wait 1 2 3", "line 8: too few colons"),
        (POMDP + REST + "R: * : * : * : * nan", "line 8: a reward must be a number"),
        (POMDP + REST + "R: * : * : * :", "line 8: there is no observation the end"),
        (POMDP + "T: wait identity\nO: * uniform", "without giving the T: probabilities for action 'fish'"),
        (POMDP + REST + '# bayesmdp known: {"low": 0}', "line 8: the '# bayesmdp known:' comment"),
    ],
)
def test_refusals_name_the_line(read, text, message):
    with pytest.raises(bm.InputError, match=f"p.pomdp.*{message}"):
        read(text)


@pytest.mark.parametrize("seed", range(3))
def test_random_problems_survive_a_round_trip_in_plain_decimals(tmp_path, seed):
    problem = random_pomdp(seed, 4, 3, 2)
    round_trip(problem.replace(reward=problem.reward * 10.0 ** (20 * seed - 20)), tmp_path)
    assert not re.search(r"\d[eE]", (tmp_path / "copy.pomdp").read_text())


def test_a_lake_keeps_what_is_known_and_what_a_catch_pays(tmp_path):
    copy = round_trip(lake(), tmp_path)
    assert (copy.known.tolist(), copy.observation_reward.tolist()) == ([0, 0, 1, 1], [[0, 1], [0, 1]])


def test_an_mdp_keeps_what_the_format_cannot_say(tmp_path, read):
    mdp = bm.MDP(
        sp.csr_array([[0, 1], [0, 0], [0.5, 0.5], [1, 0]]),
        sp.csr_array([[0, -1], [0, 0], [-2, -4], [-5, 0]]),
        0.9,
        [0.25, 0.75],
        available=[[True, False], [True, True]],
        states=["très bas\nT: #", "start"],
        actions=["0.5", "a0_5"],
        measures={"low": bm.Measure([1, 0], "ever")},
    )
    assert round_trip(mdp, tmp_path).measures["low"].kind == "ever"
    as_others_see_it = read(re.sub("#.*", "", (tmp_path / "copy.pomdp").read_text()))
    assert as_others_see_it.expected_reward.tolist() == [[-1, -1], [-3, -5]]


def test_every_shared_file_reads_and_survives_a_round_trip(shared, tmp_path):
    refusals = {"ejs4": "no 'discount:' line", "floatreset.v0": "line 41: 'OO'"}
    paths = sorted((shared / "pomdp").glob("*.pomdp"))
    assert len(paths) >= 20
    for path in paths:
        if path.stem in refusals:
            with pytest.raises(bm.InputError, match=refusals[path.stem]):
                bm.read_problem(path)
        if path.stem != "floatreset.v0":
            round_trip(bm.read_problem(path, 0.9 if path.stem == "ejs4" else None), tmp_path)
    assert_alike(bm.read_problem(shared / "pomdp" / "tiger.95.pomdp"), tiger())


WORDS = [*re.findall(r"\S+", POMDP + REST), "start", "start:", "exclude:", "reset", "R:", ":", "#", "", "\n"]
WORDS += ["0", "1", "-", "1e999", "1e308", "9" * 5000, "\u00b2", "\u0663", "\x0c", "# bayesmdp start: ["]


@pytest.mark.filterwarnings("error")
@settings(with_files, max_examples=10 * settings().max_examples)
@given(
    st.sampled_from([TIGER, MDP + "start: low T: * : * reset R: * : * : * 1"]),
    st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 2), st.sampled_from(WORDS) | st.text(max_size=3)),
        max_size=3,
    ),
)
def test_a_spoiled_file_gives_a_problem_or_our_own_error(read, text, edits):
    parts = re.findall(r"[^\s:]+|:|\n", text)
    for at, removed, word in edits:
        parts[at % len(parts) : at % len(parts) + removed] = [word]
    try:
        problem = read(" ".join(parts))
    except bm.InputError as error:
        assert "p.pomdp" in str(error)
    else:
        assert problem.sparse_transition.sum(axis=1) == pytest.approx(1)
        assert np.isfinite(problem.expected_reward).all()
