from pathlib import Path

import numpy as np
import pytest

import bayesmdp as bm
from tests.examples import lake, tiger
from tests.pomdp_oracles import SARSOP_RESULTS, three_site_lake

MODELS = Path(__file__).parents[3] / "models"


@pytest.mark.parametrize(
    ("cost", "discounted", "threshold", "hundred_steps"),
    [
        (0, 4.638576, 0.5, 23.61684),
        (0.1, 4.449582, 0.362, 22.84708),
        (0.25, 4.305689, 0.297, 22.23192),
        (0.5, 4.153018, 0.231, 21.51159),
        (1, 4.006485, 0.140, 20.57628),
        (2, 4.0, 0, 20),
    ],
)
def test_the_lake(cost, discounted, threshold, hundred_steps):
    endless = bm.solve(lake(switch_cost=cost, discount=0.95), tol=1e-4)
    finite = bm.solve(lake(switch_cost=cost), horizon=100)
    assert endless.gap <= 1e-4 and endless.lower - 1e-6 <= discounted <= endless.upper + 1e-6
    assert finite.gap <= 1e-3 and finite.lower - 1e-5 <= hundred_steps <= finite.upper + 1e-5
    here = np.linspace(0.05, 0.95, 901)
    moves = endless.policy.choose(np.column_stack([here, 1 - here, 0 * here, 0 * here])) == 1
    assert here[moves].max(initial=0) == pytest.approx(threshold, abs=0.005)


def test_a_school_that_rarely_stays_is_left_when_it_is_probably_here():
    policy = bm.solve(lake(p_stay=0.05, switch_cost=0.02, discount=0.95)).policy
    assert (policy.action([0.9, 0.1, 0, 0]), policy.action([0.1, 0.9, 0, 0])) == (1, 0)


def test_a_finite_plan_does_not_pay_to_move_in_its_last_step():
    policy = bm.solve(lake(), horizon=30).policy
    assert [policy.action([0.1, 0.9, 0, 0], steps) for steps in (30, 1)] == [1, 0]


@pytest.mark.parametrize("method", ["auto", "search", "exact"])
def test_the_tigers(method):
    assert bm.solve(tiger(0.75), method=method, tol=1e-6).lower == pytest.approx(1.933439, abs=2e-6)
    for name, value in ("tiger", 19.371368), ("sumatran_tiger", 1405.287):
        solution = bm.solve(bm.read_problem(MODELS / f"{name}.pomdp"), method=method, tol=1e-3)
        assert solution.converged and solution.lower == pytest.approx(value, abs=1.5e-3)


def test_total_reward_of_one_round_with_the_tiger():
    transition = np.zeros((3, 3, 3))
    transition[:, 0], transition[:, 1:, 2] = np.eye(3), 1
    observation = np.full((3, 3, 2), 0.5)
    observation[0, :2] = [[0.85, 0.15], [0.15, 0.85]]
    pomdp = bm.POMDP(transition, observation, [[-1, -100, 10], [-1, 10, -100], [0, 0, 0]], 1, [0.5, 0.5, 0])
    # Opening a door once it leads by k is the gambler's ruin.
    lead = np.arange(1, 9)
    right = 1 / (1 + (0.15 / 0.85) ** lead)
    best = (110 * right - 100 - lead * (2 * right - 1) / 0.7).max()
    solution = bm.solve(pomdp)
    assert solution.converged and solution.lower == pytest.approx(best)
    assert bm.evaluate(solution.policy, pomdp).value == pytest.approx(best)


def test_the_known_site_is_found_without_being_declared():
    from bayesmdp.planning.pomdp.model import search_model

    assert np.diff(search_model(three_site_lake())[0].block_start).tolist() == [1, 3, 3, 3]


@pytest.mark.filterwarnings("ignore::bayesmdp.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name in SARSOP_RESULTS if name != "lake"])
def test_bounds_overlap_sarsops_and_simulation_confirms_the_lower(shared, name):
    pomdp = bm.read_problem(shared / "pomdp" / f"{name}.pomdp")
    solution, (_, lower, upper) = bm.solve(pomdp, effort=0.04), SARSOP_RESULTS[name]
    assert solution.lower <= upper + 1e-5 * abs(upper) and lower - 1e-5 * abs(lower) <= solution.upper

    rng, trips, graph = np.random.default_rng(0), 400, solution.policy.controller()
    moves, sights = pomdp.sparse_transition.toarray().cumsum(axis=1), pomdp.observation.cumsum(axis=2)
    state, node, returns = rng.choice(pomdp.n_states, trips, p=pomdp.initial), np.full(trips, graph.start), 0
    for step in range(int(8 / (1 - pomdp.discount))):
        action, luck = graph.action[node], rng.random((2, trips, 1))
        returns += pomdp.discount**step * pomdp.expected_reward[state, action]
        state = (moves[state * pomdp.n_actions + action] >= luck[0]).argmax(axis=1)
        node = graph.successor[node, (sights[action, state] >= luck[1]).argmax(axis=1)]
    noise = 4 * returns.std() / trips**0.5 + 1e-3 * abs(upper)
    assert solution.lower - noise <= returns.mean() <= solution.upper + noise


@pytest.mark.parametrize(
    ("name", "horizon"), [("bridge-repair", 4), ("ejs1", 6), ("4x4", 6), ("light_maze", 5)]
)
def test_search_and_exact_agree_on_the_other_files(shared, name, horizon):
    pomdp = bm.read_problem(shared / "pomdp" / f"{name}.pomdp")
    exact = bm.solve(pomdp, horizon=horizon, method="exact")
    assert bm.solve(pomdp, horizon=horizon).lower == pytest.approx(exact.lower, abs=1e-3)
