import numpy as np
import pytest

import bayesmdp as bm
from bayesmdp.evaluation import scores
from tests.evaluation import enumeration
from tests.evaluation.lakes import counting_lake
from tests.examples import lake, random_pomdp, tiger
from tests.scoring.test_controllers import rich_pomdp


def likeliest(belief):
    return int(belief.argmax() % 2)


@pytest.fixture
def no_cells(monkeypatch):
    """Send small problems, whose answers are known, down the path for large ones."""
    monkeypatch.setattr(scores, "score_by_cells", lambda *arguments: None)


@pytest.mark.parametrize("seed", range(4))
def test_a_function_of_the_belief_filters_with_its_own_model(seed):
    world, model = rich_pomdp(seed), random_pomdp(seed + 10)
    result = bm.evaluate(bm.BeliefRule(likeliest, model), world, 4)
    expected = enumeration.mean_and_sd(world, enumeration.on_beliefs(lambda b, _: likeliest(b), model), 4)
    assert (result.value, result.trip_sd) == pytest.approx(expected)


def test_a_rule_can_use_the_steps_left():
    rule = bm.BeliefRule(
        lambda belief, left: 0 if left > 1 else 2 - int(belief[0] < 0.5), uses_steps_left=True
    )
    assert bm.evaluate(rule, tiger(1), 2).value == pytest.approx(-1 + 0.85 * 10 - 0.15 * 100)
    with pytest.raises(bm.InputError, match="needs a horizon"):
        bm.evaluate(rule, tiger())


def test_listening_twice_more_on_one_side_earns_the_tigers_optimum():
    result = bm.evaluate(lambda belief: 2 if belief[0] > 0.9 else 1 if belief[1] > 0.9 else 0, tiger())
    assert result.value == pytest.approx(19.371368, abs=1e-6)


def test_a_belief_that_creeps_is_not_trapped_in_its_cell():
    """Each miss moves the belief by 0.001 in log odds, and only a run of misses reaches the threshold."""
    problem = lake(p_stay=1, p_high=0.002, p_low=0.001, switch_cost=1)
    result = bm.evaluate(bm.Threshold(0.49), problem, 100)
    trips = bm.simulate(bm.Threshold(0.49), problem, 100, trips=2000, seed=1)
    assert trips.returns.mean() < -0.5
    assert result.value == pytest.approx(trips.returns.mean(), abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_the_merging_error_covers_the_distance_to_a_much_finer_answer(seed):
    rng = np.random.default_rng(seed)
    problem = lake(rng.uniform(0.9, 0.99), rng.uniform(0.4, 0.8), rng.uniform(0.05, 0.3))
    rough, fine = (bm.evaluate(bm.Threshold(0.35), problem, 30, tol=tol) for tol in (0.05, 0.001))
    assert rough.method == "merged beliefs" and fine.error <= 0.001
    assert abs(rough.value - fine.value) <= rough.error + fine.error


@pytest.mark.parametrize("timed", [False, True])
def test_simulation_agrees_with_exact_scores_within_its_error(timed, request):
    problem = rich_pomdp(2)
    rule = bm.BeliefRule(
        lambda b, left=0: (b[:, 0] > 0.3 + left / 100) * 1, vectorized=True, uses_steps_left=timed
    )
    exact = bm.evaluate(rule, problem, 12)
    request.getfixturevalue("no_cells")
    simulated = bm.evaluate(rule, problem, 12, tol=0.01)
    assert (exact.method, simulated.method) == ("merged beliefs", "simulation")
    assert abs(simulated.value - exact.value) <= simulated.error <= 0.01
    assert simulated.trip_sd == pytest.approx(exact.trip_sd, rel=0.05)
    assert simulated.measures == pytest.approx(exact.measures, abs=0.02)


def test_many_sites_agree_with_plain_simulation():
    result = bm.evaluate(bm.Threshold(0.15), counting_lake(), 20)
    returns = bm.simulate(bm.Threshold(0.15), counting_lake(), 20, trips=20_000, seed=1).returns
    assert result.method == "simulation" and result.error <= 1e-3 * result.value
    assert abs(result.value - returns.mean()) < result.error + 3 * returns.std() / len(returns) ** 0.5


def test_simulation_finds_a_total_reward(no_cells):
    ending = bm.POMDP([[[0.75, 0.25]], [[0, 1]]], [[[0.5, 0.5], [0.1, 0.9]]], [[2], [0]], initial=0)
    result = bm.evaluate(bm.BeliefRule(lambda b: np.zeros(len(b), int), vectorized=True), ending, tol=0.2)
    assert abs(result.value - 8) <= result.error


def test_a_tolerance_out_of_reach_warns(no_cells, monkeypatch):
    monkeypatch.setattr("bayesmdp.evaluation.correction._MOST_BATCHES", 1)
    with pytest.warns(bm.ConvergenceWarning, match="short of tol"):
        bm.evaluate(bm.Threshold(0.3), lake(), 5, tol=1e-9)


def test_a_plan_is_scored_over_its_own_horizon_and_no_longer():
    solution = bm.solve(lake(), horizon=20)
    assert solution.lower - 1e-9 <= bm.evaluate(solution, lake()).value <= solution.upper + 1e-9
    with pytest.raises(bm.InputError, match="made for 20 steps"):
        bm.evaluate(solution.policy, lake(), 21)


def test_an_mdp_takes_a_table_a_function_of_the_state_or_chance():
    mdp = bm.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 0.5, states=["low", "high"])
    assert bm.evaluate([0, 1], mdp).value == pytest.approx([2, 2])
    assert bm.evaluate(lambda state: int(state == "low"), mdp).value == pytest.approx([0, 0])
    assert bm.evaluate(bm.RandomPolicy(), mdp).value == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        (bm.Stay, {}, "is a class"),
        ([0, 1, 0, 1], {}, "hides its state"),
        (lambda belief: 7, {}, "7"),
        (lambda belief: None, {}, "None"),
        (bm.BeliefRule(lambda beliefs: 0, vectorized=True), {}, "one action for each row"),
        (bm.RandomPolicy([0.5, 0.6]), {}, "sum"),
        (bm.Stay(), {"horizon": 0}, "horizon"),
        (bm.Stay(), {"tol": -1}, "tol"),
        (bm.Stay(), {"criterion": "average"}, "no horizon"),
        (bm.Stay(), {"terminal_value": [0] * 3}, "terminal_value has shape"),
    ],
)
def test_bad_input_is_named(policy, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.evaluate(policy, lake(), **{"horizon": 5} | options)


def test_swapped_arguments_are_named():
    with pytest.raises(bm.InputError, match="policy comes first"):
        bm.evaluate(lake(), bm.Stay())
