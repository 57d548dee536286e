import pickle
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import scipy.sparse as sp

import bayesmdp as bm
from tests import mdp_examples as examples

MODELS = Path(__file__).resolve().parents[2] / "models"
NAMES = {"states": ["low", "mid", "high"], "actions": ["wait", "cut"]}


def test_every_form_gives_the_same_problem():
    listed = examples.three_state()
    moves, rewards, available = listed.transition, listed.reward, listed.available
    rows = [sp.coo_array(table.reshape(9, 3)) for table in (moves, rewards)]
    outcomes = {
        (s, a): [(moves[s, a, to], to, rewards[s, a, to]) for to in range(3)]
        for s, a in np.argwhere(available).tolist()
    }
    levels = np.array([0, 10, -50, 40])
    forms = [
        bm.MDP(moves, np.where(available, (moves * rewards).sum(axis=2), -np.inf), 0.95, available=available),
        bm.MDP(*rows, 0.95, available=available),
        bm.MDP(rows[0], rewards, 0.95, available=available),
        bm.MDP.from_dynamics(outcomes, 0.95, actions=range(3)),
        bm.MDP.from_dynamics(moves[..., None] * (rewards[..., None] == levels), 0.95, rewards=levels),
        bm.read_problem(MODELS / "three_states.mdp"),
        pickle.loads(pickle.dumps(listed)),
    ]
    for mdp in forms:
        np.testing.assert_allclose(bm.solve(mdp).q, bm.solve(listed).q)


def test_the_gallery_holds_the_published_problems():
    np.testing.assert_allclose(
        bm.solve(bm.read_problem(MODELS / "forest.mdp")).value, [74.6496, 78.1056, 82.1056]
    )
    grid = runpy.run_path(MODELS / "gridworld.py")["gridworld"]()
    np.testing.assert_allclose(bm.solve(grid).value, bm.solve(examples.jumping_grid()).value)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi"])
@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_gymnasium_tables_earn_nothing_after_termination(name):
    environment = gymnasium.make(name)
    table = environment.unwrapped.P
    value = bm.solve(bm.MDP.from_gymnasium(environment, 0.9)).value
    for state, actions in table.items():
        q = [
            sum(p * (r + 0.9 * value[to] * (not ends)) for p, to, r, ends in listed)
            for listed in actions.values()
        ]
        assert value[state] == pytest.approx(max(q), abs=1e-6)


def test_the_frozen_lake_is_crossed_14_times_in_17():
    solution = bm.solve(bm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")))
    assert solution.converged and solution.initial_value == pytest.approx(14 / 17)


@pytest.mark.parametrize(
    "form", [np.asarray, lambda table: sp.csr_array(table.reshape(6, 3))], ids=["dense", "sparse"]
)
@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ([np.nan, 0, 1], "nan"),
        ([-0.5, 0.5, 1], "-0.5"),
        ([0.5, 0.4, 0], "sum to 0.9"),
        ([0, 0, 0], "sum to 0"),
    ],
)
def test_a_bad_row_is_named(form, row, fault):
    transition = examples.forest(0.9).transition.copy()
    transition[1, 1] = row
    with pytest.raises(bm.InputError, match="state 'mid', action 'cut'") as raised:
        bm.MDP(form(transition), np.zeros((3, 2)), **NAMES)
    assert fault in str(raised.value)


FOREST = examples.forest(0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": FOREST.transition.swapaxes(0, 1)}, r"looks like \[action, state, next state\]"),
        ({"transition": FOREST.transition.swapaxes(1, 2)}, r"looks like \[state, next state, action\]"),
        ({"transition": FOREST.transition.swapaxes(0, 2)}, "state 'low', action 'wait' sum to 0.3.*axes"),
        ({"reward": FOREST.reward.T}, "axes may be swapped"),
        ({"reward": [[0, 0], [0, np.inf], [0, 0]]}, "inf at state 'mid', action 'cut'"),
        ({"available": [[1, 1], [0, 0], [1, 0]]}, "state 'mid' there is no action"),
        (
            {"transition": [[[1, 0, 0], None], [None, None], [[1, 0, 0], None]]},
            "state 'mid' there is no action",
        ),
        ({"discount": 1.1}, "discount"),
        ({"initial": "top"}, "no state 'top'"),
        ({"initial": [0.5, 0.2, 0.2]}, "sum to 0.9"),
        ({"terminal": [7]}, "no state 7"),
        ({"states": ["a", "a", "b"]}, "used twice"),
    ],
)
def test_other_bad_input_is_named(change, message):
    with pytest.raises(bm.InputError, match=message):
        bm.MDP(**{"transition": FOREST.transition, "reward": FOREST.reward, **NAMES} | change)


@pytest.mark.parametrize("shape", [(3, 2, 3), (6, 3)])
def test_a_terminal_state_is_never_left_whatever_its_rows_say(shape):
    transition = FOREST.transition.reshape(shape)
    mdp = bm.MDP(
        transition if len(shape) == 3 else sp.csr_array(transition),
        FOREST.reward,
        0.9,
        terminal="mid",
        **NAMES,
    )
    assert mdp.terminal.tolist() == [False, True, False]
    np.testing.assert_allclose(bm.solve(mdp).value, [0, 0, 4 / (1 - 0.81)], atol=1e-9)


def test_a_problem_is_frozen_and_keeps_its_own_copy():
    reward = FOREST.reward.copy()
    mdp = bm.MDP(FOREST.transition, reward)
    reward[:] = 0
    assert mdp.reward.max() == 4
    with pytest.raises(ValueError, match="read-only"):
        mdp.transition[0] = 0
    with pytest.raises(AttributeError, match="cannot be changed"):
        mdp.discount = 0.5


def test_a_gymnasium_table_that_describes_another_world_is_refused():
    [taxi] = [name for name in gymnasium.registry if name.startswith("Taxi")][-1:]
    with pytest.raises(bm.InputError, match="fickle_passenger"):
        bm.MDP.from_gymnasium(gymnasium.make(taxi, fickle_passenger=True))
