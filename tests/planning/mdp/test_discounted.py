import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import bayesmdp as bm
from bayesmdp.core import parallel
from bayesmdp.planning.mdp import adaptive, each
from tests import mdp_examples as examples
from tests.mdp_examples import METHODS

NONE = -np.inf


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("discount", "q", "policy"),
    [
        (0.9, [[18.918919, 17.027027, 13.621622], [0, NONE, -4.879715], [NONE, 50.133650, NONE]], [0, 0, 1]),
        (
            0.95,
            [[21.899250, 20.804288, 16.867596], [1.120829, NONE, 1.179820], [NONE, 53.873495, NONE]],
            [0, 2, 1],
        ),
    ],
)
def test_the_three_state_example(method, discount, q, policy):
    solution = bm.solve(examples.three_state(discount), method=method, tol=1e-8)
    np.testing.assert_allclose(solution.q, q, atol=1e-6)
    assert solution.policy.tolist() == policy


@pytest.mark.parametrize("method", METHODS)
def test_its_policy_changes_at_the_known_discount(method):
    assert [bm.solve(examples.three_state(d), method=method).policy[1] for d in (0.9476327, 0.9476329)] == [
        0,
        2,
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("mdp", "values", "within"),
    [
        (examples.forest(0.9), [26.244, 29.484, 33.484], 2e-6),
        (examples.forest(0.96), [74.6496, 78.1056, 82.1056], 2e-6),
        (bm.MDP([[[0.5, 0.5], [0, 1]], [[0, 1], None]], [[5, 10], [-1, None]], 0.95), [-8.571429, -20], 2e-6),
        (examples.jumping_grid(), [22.0, 24.4, 22.0, 19.4, 17.5], 0.05),
    ],
    ids=["forest", "patient forest", "Puterman", "gridworld"],
)
def test_published_values(method, mdp, values, within):
    np.testing.assert_allclose(bm.solve(mdp, method=method).value[: len(values)], values, atol=within)


def test_reeds_harvest_leaves_the_biomass_that_theory_gives():
    stock = np.linspace(0, 1, 501)
    left = np.minimum.outer(stock, stock)
    below, share = np.divmod(500 * np.minimum(left + 0.75 * left * (1 - left), 1 - 1e-12), 1)
    transition = examples.from_successors(np.dstack([below, below + 1]), np.dstack([1 - share, share]))
    policy = bm.solve(bm.MDP(transition, stock[:, None] - left, 0.95)).policy
    np.testing.assert_allclose(stock[policy.table[250:]], 0.4649123, atol=0.002)


@pytest.mark.parametrize("discount", [0, 0.5, 0.9, 0.99])
def test_all_methods_agree_with_a_linear_program_and_on_ties(discount):
    for seed in range(20):
        mdp = examples.awkward_mdp(seed, discount)
        optimum = examples.linear_program(mdp)
        q = np.where(mdp.available, mdp.expected_reward + discount * examples.dense(mdp) @ optimum, NONE)
        for method in METHODS:
            solution = bm.solve(mdp, method=method)
            assert abs(solution.value - optimum).max() - 1e-11 <= solution.error <= 1e-6
            assert solution.policy.tolist() == (q > optimum[:, None] - 1e-9).argmax(axis=1).tolist()


@pytest.mark.filterwarnings("ignore::bayesmdp.ConvergenceWarning")
@pytest.mark.parametrize("method", METHODS[1:])
def test_the_error_holds_at_every_iteration(method):
    for seed in range(10):
        mdp = examples.awkward_mdp(seed, 0.95)
        optimum = examples.linear_program(mdp)
        for iterations in (1, 2, 5):
            solution = bm.solve(mdp, method=method, max_iterations=iterations)
            assert abs(solution.value - optimum).max() <= solution.error + 1e-11


def ring(n_states):
    """Mixes slowly, in no order that a narrow band or a sweep can use."""
    rng = np.random.default_rng(0)
    ahead = np.dstack(
        [(np.arange(n_states)[:, None] + [1, 37]) % n_states, rng.integers(n_states, size=(n_states, 2))]
    )
    return examples.from_successors(ahead, [0.995, 0.005]), np.sin(np.arange(n_states) / 100)[:, None] + [
        0,
        -0.1,
    ]


def dense_river(n_states):
    transition, reward = examples.river(n_states)
    return 0.9999 * transition.toarray().reshape(n_states, 2, -1) + 1e-4 / n_states, reward


LARGE = {
    "dense": lambda: examples.dense_random(300, 3),
    "dense and slow": lambda: dense_river(300),
    "random": lambda: examples.sparse_random(3000, 3, 4),
    "deterministic": lambda: examples.sparse_random(3000, 3, 1),
    "chain": lambda: examples.river(1000),
    "stock": lambda: examples.inventory(300, 40),
    "grid": lambda: examples.slippery_grid(70, goal=1234),
    "diffusing grid": lambda: examples.slippery_grid(70, slip=0.98),
    "ring": lambda: ring(1500),
}


@pytest.mark.parametrize("discount", [0.9, 0.999])
@pytest.mark.parametrize("shape", LARGE)
def test_large_problems_of_every_shape_meet_the_bellman_equation(shape, discount):
    transition, reward = LARGE[shape]()
    solution = bm.solve(bm.MDP(transition, reward, discount))
    q = reward + discount * (transition @ solution.value).reshape(reward.shape)
    assert solution.converged and solution.iterations < 100
    assert abs(q.max(axis=1) - solution.value).max() / (1 - discount) <= 1e-6
    assert (q.max(axis=1) - q[np.arange(len(q)), solution.policy.table]).max() / (1 - discount) <= 1e-6


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 300), marks=pytest.mark.slow)])
def test_larger_awkward_problems_match_policy_iteration_within_the_errors(seeds):
    for seed in seeds:
        mdp = examples.awkward_mdp(seed, [0, 0.3, 0.9, 0.99, 0.9999][seed % 5], most_states=900)
        default, named = bm.solve(mdp), bm.solve(mdp, method="policy_iteration")
        assert abs(default.value - named.value).max() <= default.error + named.error <= 2e-6
        assert abs(bm.evaluate(default.policy, mdp).value - named.value).max() <= 1e-6


def test_threads_change_nothing(monkeypatch):
    mdp = bm.MDP(*examples.sparse_random(50_000, 2, 5), 0.9)
    shared = bm.solve(mdp)
    monkeypatch.setattr(parallel, "thread_count", lambda: 1)
    assert bm.solve(mdp).value.tolist() == shared.value.tolist()


@pytest.mark.parametrize("scale", [1e-12, 1e4])
def test_the_policy_does_not_depend_on_the_unit_of_reward(scale):
    mdp = examples.three_state()
    for method in METHODS:
        assert bm.solve(mdp.replace(reward=mdp.reward * scale), method=method).policy.tolist() == [0, 2, 1]


def test_the_history_shows_the_textbook_iterates():
    mdp, q = examples.three_state(), np.zeros((3, 3))
    solution = bm.solve(mdp, method="q_value_iteration")
    for iterate in solution.iterates:
        q = np.where(mdp.available, mdp.expected_reward + 0.95 * mdp.transition @ q.max(axis=1), NONE)
        np.testing.assert_allclose(iterate, q)
    assert len(solution.history) == len(solution.iterates) == solution.iterations > 10
    assert solution.history["error"].iloc[-1] == solution.error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time_limit": 1e-9}, "time limit"),
        ({"max_iterations": 1}, "not enough"),
        ({"tol": 1e-18}, "rounding"),
    ],
)
def test_stopping_short_is_said_with_its_cause(options, cause):
    mdp = bm.MDP(*examples.slippery_grid(20), 0.99)
    with pytest.warns(bm.ConvergenceWarning, match=cause):
        solution = bm.solve(mdp, **options)
    assert not solution.converged and "stopped short" in repr(solution)
    assert abs(solution.value - examples.linear_program(mdp)).max() <= solution.error + 1e-7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "guess"}, "no method 'guess'"),
        ({"tol": 0}, "tol"),
        ({"horizon": 0}, "horizon"),
        ({"criterion": "total"}, "discount 1"),
        ({"criterion": "average", "horizon": 3}, "no horizon"),
        ({"terminal_value": [0, 0, 0]}, "needs a horizon"),
        ({"terminal_value": [0, 0], "horizon": 2}, "terminal_value has shape"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.solve(examples.three_state(), **options)


@pytest.mark.parametrize("options", [{}, {"method": "value_iteration"}, {"horizon": 100}])
def test_values_that_overflow_are_refused(options):
    with pytest.raises(bm.InputError, match="overflow"):
        bm.solve(bm.MDP([[[1, 0]], [[0, 1]]], [[1e308], [0]], 0.99), **options)


@pytest.mark.parametrize(
    "options", [{}, {"method": "policy_iteration"}, {"horizon": 4, "terminal_value": np.eye(9, 20)}]
)
def test_each_draw_gets_its_own_optimum_here_or_on_an_executor(options, monkeypatch):
    ensemble = bm.Ensemble.from_arrays(*examples.dense_random(20, 3, draws=(9,)), discount=0.9)
    here = bm.solve_each(ensemble, **options)
    for draw, mdp in enumerate(ensemble):
        own = bm.solve(mdp, **{name: v[draw] if np.ndim(v) else v for name, v in options.items()})
        np.testing.assert_allclose(here.q[draw], own.q)
        assert here.policy[draw].tolist() == own.policy.tolist()
    monkeypatch.setattr(each, "_ENTRIES_PER_JOB", 4000)
    with ThreadPoolExecutor(2) as executor:
        there = bm.solve_each(ensemble, executor=executor, **options)
    assert (there.value.tolist(), there.policy.tolist()) == (here.value.tolist(), here.policy.tolist())
    assert "each of 9 draws" in repr(there)


def test_large_sparse_draws_get_their_own_optimum():
    problems = [bm.MDP(*examples.sparse_random(300, 2, 3, seed), 0.9) for seed in range(3)]
    np.testing.assert_array_equal(
        bm.solve_each(bm.Ensemble(problems)).value, [bm.solve(p).value for p in problems]
    )


@pytest.mark.parametrize("n_states", [90_000, pytest.param(10**6, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "make", [lambda n: examples.sparse_random(n, 5, 5), lambda n: examples.slippery_grid(int(n**0.5))]
)
def test_the_arrays_their_copy_and_the_work_take_under_three_times_the_size(make, n_states):
    bm.solve(bm.MDP(*make(90_000), 0.95))
    transition, reward = make(n_states)
    tracemalloc.start()
    mdp = bm.MDP(transition, reward, 0.95)
    assert bm.solve(mdp).converged and sp.issparse(mdp.transition)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * examples.size_in_bytes(transition, reward)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("discount", [0.9, 0.9999])
@pytest.mark.parametrize("make", [examples.scattered_grid, examples.two_queues])
def test_rough_evaluations_end_at_the_optimum(make, discount, seed, monkeypatch):
    monkeypatch.setattr(adaptive, "_CHEAP", 0)
    mdp = bm.MDP(*make(30, seed), discount)
    solution, exact = (bm.solve(mdp, tol=1e-5, method=method) for method in ("auto", "policy_iteration"))
    assert solution.converged and solution.iterations < 20
    assert abs(solution.value - exact.value).max() <= solution.error + exact.error
