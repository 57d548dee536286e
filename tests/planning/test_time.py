"""Stages and durations, against recursions that share no code with the solvers."""

import numpy as np
import pytest

import bayesmdp as bm
from tests.timed_examples import best_by_search, best_by_state, random_problem

KINDS = [
    (stages, longest, restricted) for stages in (0, 5) for longest in (1, 3) for restricted in (False, True)
]


def timed(seed, hidden, stages, longest, restricted, repeat=False, **settings):
    rng = np.random.default_rng(seed)
    problems = [
        random_problem(rng, hidden, longest=longest, restricted=restricted, **settings)
        for _ in range(stages or 1)
    ]
    return bm.Stages(problems, repeat=repeat) if stages else problems[0]


def check_trips(policy, problem, horizon, value):
    returns = bm.simulate(policy, problem, horizon, trips=4000, seed=1).returns
    assert returns.mean() == pytest.approx(value, abs=4 * returns.std() / np.sqrt(4000) + 1e-3)
    return returns


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_an_mdp_to_a_horizon(kind, seed):
    problem, final = timed(seed, False, *kind), np.array([1.0, -2, 3])
    solution = bm.solve(problem, horizon=5, terminal_value=final)
    assert solution.value == pytest.approx(best_by_state(problem, 5, final))
    assert solution.q.max(axis=1) == pytest.approx(solution.value)
    assert bm.evaluate(solution, problem, terminal_value=final).value == pytest.approx(solution.value)
    table = bm.compare({"best": solution, "chance": bm.RandomPolicy()}, problem).table
    for name, policy in ("best", solution), ("chance", bm.RandomPolicy()):
        assert check_trips(policy, problem, 5, table["mean"][name]).std() == pytest.approx(
            table["trip_sd"][name], 0.06
        )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_a_pomdp_to_a_horizon(kind, seed, tmp_path):
    problem = timed(seed, True, *kind)
    solution, best = bm.solve(problem, horizon=5, tol=1e-6), best_by_search(problem, 5)
    assert solution.converged and solution.lower - 1e-9 <= best <= solution.upper + 1e-9
    solution.policy.save(tmp_path / "plan.policy")
    policy = bm.load_policy(tmp_path / "plan.policy")
    assert [bm.evaluate(policy, problem).value, policy.value(problem.initial)] == pytest.approx(
        [best] * 2, abs=2e-6
    )
    assert best_by_search(
        problem, 5, choose=lambda belief, time: policy.action(belief, step=time)
    ) == pytest.approx(best, abs=2e-6)
    check_trips(policy, problem, 5, best)
    final = np.array([1.0, -2, 3])
    ending = bm.solve(problem, horizon=5, terminal_value=final, tol=1e-6)
    assert ending.lower == pytest.approx(best_by_search(problem, 5, final), abs=2e-6)
    assert bm.evaluate(ending, problem, terminal_value=final).value == pytest.approx(ending.lower)


@pytest.mark.parametrize("kind", KINDS)
def test_an_mdp_with_no_end(kind):
    problem = timed(4, False, *kind, repeat=True, discount=0.8)
    solution = bm.solve(problem)
    assert solution.value.shape == ((5, 3) if kind[0] else (3,))
    assert solution.first_values == pytest.approx(best_by_state(problem, 90), abs=1e-5)
    assert solution.q.max(axis=-1) == pytest.approx(solution.value, abs=1e-5)
    assert bm.evaluate(solution, problem).value == pytest.approx(solution.value, abs=1e-5)
    assert bm.compare({"best": solution}, problem).table["mean"].item() == pytest.approx(
        solution.initial_value, abs=1e-5
    )
    check_trips(solution, problem, 50, solution.initial_value)
    plain = problem.replace(discount=1)
    gain = (best_by_state(plain, 270) - best_by_state(plain, 150)) / 120
    assert bm.solve(plain, criterion="average").gain == pytest.approx(gain[0], abs=2e-2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pomdp_with_no_end(kind):
    problem = timed(5, True, *kind, repeat=True, discount=0.2)
    solution, best = bm.solve(problem, tol=1e-4), best_by_search(problem, 7)
    assert solution.lower - 1e-4 <= best <= solution.upper + 1e-4 and solution.converged
    assert [bm.evaluate(solution, problem).value, solution.policy.value(problem.initial)] == pytest.approx(
        [best] * 2, abs=3e-4
    )
    check_trips(solution, problem, 12, best)


@pytest.mark.parametrize("seed", range(5))
def test_durations_of_any_length_meet_their_bellman_equations(seed):
    rng = np.random.default_rng(seed)
    mdp = random_problem(rng, False).replace(duration=rng.uniform(0.2, 4, (3, 2)))
    solution = bm.solve(mdp, tol=1e-10)
    assert solution.q == pytest.approx(mdp.reward + 0.9**mdp.duration * (mdp.transition @ solution.value))
    assert solution.value == pytest.approx(solution.q.max(axis=1))
    average = bm.solve(mdp, criterion="average")
    assert average.q == pytest.approx(
        mdp.reward - average.gain * mdp.duration + mdp.transition @ average.bias
    )
    assert average.bias == pytest.approx(average.q.max(axis=1))
    visits = np.linalg.matrix_power(mdp.transition.mean(axis=1), 200)[0]
    rate = visits @ mdp.reward.mean(axis=1) / (visits @ mdp.duration.mean(axis=1))
    assert bm.evaluate(bm.RandomPolicy(), mdp, criterion="average").gain == pytest.approx(rate)


@pytest.mark.parametrize(("stages", "longest"), [(5, 1), (0, 3), (5, 3)])
@pytest.mark.parametrize("uses_step", [False, True])
def test_a_rule_on_beliefs_follows_the_clock(stages, longest, uses_step):
    problem = timed(1, True, stages, longest, False)

    def choose(beliefs, step=0):
        return (beliefs[..., step * uses_step % 3] > 0.3).astype(int)

    rule, wanted = (
        bm.BeliefRule(choose, vectorized=True, uses_step=uses_step),
        best_by_search(problem, 5, choose=choose),
    )
    found = bm.evaluate(rule, problem, 5)
    assert found.value == pytest.approx(wanted, abs=found.error + 1e-9)


@pytest.mark.parametrize("hidden", [False, True])
def test_an_agent_takes_the_steps_of_a_simulated_trip(hidden):
    problem = timed(2, hidden, 5, 3, True)
    policy = bm.solve(problem).policy
    for _, trip in bm.simulate(policy, problem, trips=5, seed=1).table.groupby("trip"):
        agent = bm.Agent(policy, problem, state=None if hidden else int(trip["state"].iloc[0]))
        for row in trip.itertuples():
            assert (agent.step, agent.action) == (row.step, row.action)
            agent.update(row.observation if hidden else row.next_state)


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("kind", KINDS[1::2])
def test_ensembles_are_solved_together_and_each_for_itself(hidden, kind):
    first, rng = timed(3, hidden, *kind), np.random.default_rng(0)
    other = [stage.replace(reward=rng.normal(size=(3, 2))) for stage in first.stages]
    ensemble = bm.Ensemble([first, bm.Stages(other) if kind[0] else other[0]], weights=[3, 1])
    best = [best_by_search(one, 5) if hidden else best_by_state(one, 5).mean() for one in ensemble]
    each = bm.solve_each(ensemble, horizon=5, tol=1e-5)
    assert (each.value if hidden else each.initial_value) == pytest.approx(best, abs=1e-5)
    # Only the rewards differ, and they are never seen.
    mean, solution = ensemble.mean(), bm.solve(ensemble, horizon=5, tol=1e-5)
    wanted = best_by_search(mean, 5) if hidden else best_by_state(mean, 5).mean()
    assert [solution.lower, bm.compare({"one": solution}, ensemble).table["mean"].item()] == pytest.approx(
        [wanted] * 2, abs=1e-5
    )


@pytest.mark.parametrize("hidden", [False, True])
def test_one_stage_repeated_and_durations_of_one_change_nothing(hidden):
    plain = random_problem(np.random.default_rng(1), hidden)
    for same, horizon in (
        (bm.Stages([plain] * 6), 6),
        (bm.Stages([plain], repeat=True), None),
        (plain.replace(duration=1), None),
    ):
        assert np.ravel(bm.solve(same).value) == pytest.approx(
            bm.solve(plain, horizon=horizon).value, abs=1e-9
        )


def test_bad_stages_and_durations_are_named(tmp_path):
    rng = np.random.default_rng(0)
    small, large = random_problem(rng, True), random_problem(rng, True, states=4)
    with pytest.raises(bm.InputError, match="Stage 1 has states"):
        bm.Stages([small, large])
    with pytest.raises(bm.InputError, match="above zero"):
        small.replace(duration=[1, 0])
    with pytest.raises(bm.InputError, match="whole number"):
        bm.solve(small.replace(duration=[1, 1.5]), horizon=3)
    with pytest.raises(bm.InputError, match="2 stages, too few"):
        bm.solve(bm.Stages([small, small]), horizon=3)
    closed = bm.Stages([small, small.replace(available=[True, False])])
    with pytest.raises(bm.InputError, match=r"not available.*in step 1"):
        bm.evaluate(bm.Calendar([1, 1]), closed)
    for problem in closed, small.replace(duration=2):
        with pytest.raises(bm.InputError, match=r"stages|duration"):
            bm.write_problem(problem, tmp_path / "x.pomdp")
    assert not list(tmp_path.iterdir())


def test_what_is_available_must_be_known_across_stages_and_after_replacing():
    stays, by_state = np.eye(2)[:, None].repeat(2, axis=1), [[True, False], [True, True]]
    shown = bm.POMDP(stays, [np.eye(2)] * 2, [[0, 1]] * 2, initial=0, available=by_state)
    mixing = bm.POMDP(np.full((2, 2, 2), 0.5), np.full((2, 2, 2), 0.5), [[0, 1]] * 2)
    assert bm.solve(bm.Stages([shown, mixing])).lower == pytest.approx(1)
    with pytest.raises(bm.InputError, match=r"available differs .* in stage 1"):
        bm.Stages([mixing, shown])
    with pytest.raises(bm.InputError, match="duration differs"):
        mixing.replace(duration=[[1, 2], [1, 1]])
