import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from bayesmdp.filtering.hidden import track
from bayesmdp.filtering.likelihood import likelihood_and_gradient, unrolled
from bayesmdp.filtering.program import compress
from bayesmdp.filtering.steps import NEW_TRIP
from tests.filtering.enumeration import all_paths, random_model, varying_model

# Two states have a kernel of their own, three the unrolled one, and nine fill more than one register.
SIZES = [2, 3, 9]


def run(initial, transition, log_emission, index, gap=None, **choices):
    arrays = (
        np.array(initial, float, ndmin=2),
        np.array(transition, float, ndmin=3),
        np.array(log_emission, float),
    )
    states = np.shape(initial)[-1]
    return likelihood_and_gradient(*arrays, compress(index, gap, states, **choices), unrolled(states))


@pytest.mark.parametrize("states", SIZES)
@pytest.mark.parametrize("seed", range(10))
def test_the_likelihood_agrees_with_enumeration(seed, states):
    model, choices = varying_model(seed, states, steps=10 if states == 2 else 4)
    assert run(*model, **choices)[0] == pytest.approx(logsumexp(all_paths(*model, **choices)[1]))


@pytest.mark.parametrize("states", SIZES)
@pytest.mark.parametrize("seed", range(10))
def test_compressed_sequences_agree_with_the_filter_and_finite_differences(seed, states):
    (*arrays, index, gap), choices = varying_model(seed, states, steps=3000)
    if seed % 2:
        (*arrays, index, gap), choices = random_model(seed, states, steps=3000, rows=2), {}
    total, *gradients = run(*arrays, index, gap, **choices)
    assert total == pytest.approx(track(*arrays, index, gap, **choices).log_likelihood, rel=1e-11)
    rng = np.random.default_rng(seed)
    for at, (array, gradient) in enumerate(zip(arrays, gradients, strict=True)):
        step = 1e-5 * rng.normal(size=array.shape) * (array if at < 2 else 1)
        ahead, behind = (
            run(*arrays[:at], array + way, *arrays[at + 1 :], index, gap, **choices)[0]
            for way in (step, -step)
        )
        assert (gradient * step).sum() == pytest.approx((ahead - behind) / 2, rel=1e-4, abs=1e-8)


def test_recurring_stretches_and_long_gaps_take_few_instructions():
    assert len(compress(np.random.default_rng(0).integers(2, size=100_000), None, 2)) < 20_000
    assert len(compress([0, 0], [NEW_TRIP, 2**40], 2)) <= 2 + 40 + 1


def test_nothing_underflows():
    sticky = [[0.9, 0.1], [0.3, 0.7]]
    assert run([0.5, 0.5], sticky, [[-1000, -1000]], np.zeros(10**6, int))[0] == pytest.approx(-1e9, abs=1e-3)
    total, _, _, by_emission = run([0.5, 0.5], np.eye(2), [[0, -1000], [-np.inf, 0]], [0, 0, 0, 1])
    assert total == pytest.approx(np.log(0.5) - 3000)
    assert by_emission == pytest.approx(np.array([[0, 3], [0, 1]]))
    survives = run([1, 0], [[0.9, 0.1], [0, 1]], [[0, -np.inf]], [0, 0], [NEW_TRIP, 10**6])[0]
    assert survives == pytest.approx(10**6 * np.log(0.9))


def test_impossible_and_empty_sequences():
    assert run([1, 0], np.eye(2), [[-np.inf, 0]], [0])[0] == -np.inf
    assert run([0.5, 0.5], np.eye(2), [[-np.inf, -np.inf]], [0])[0] == -np.inf
    assert run([1, 0], np.eye(2), [[0, 0]], np.zeros(0, int))[0] == 0


def test_a_program_for_another_table_is_refused():
    with pytest.raises(ValueError, match="another table"):
        run([0.5, 0.5], np.eye(2), [[0, 0]], [0, 5])
    with pytest.raises(ValueError, match="out of range"):
        run([0.5, 0.5], np.eye(2), [[0, 0]], [0, 0], transition_index=[0, 1])


def test_chances_far_below_the_others_are_kept():
    """Gaussian moves on a grid, and counts that jump from one end of it to the other."""
    level = np.linspace(-3, 3, 15)
    for spread in 0.3, 0.1:
        transition = softmax(-0.5 * ((level - 0.95 * level[:, None]) / spread) ** 2, axis=1)
        model = (
            np.full(15, 1 / 15),
            transition,
            stats.poisson.logpmf([[0], [400]], 20 * np.exp(level)),
            [0, 0, 1] * 30,
        )
        assert run(*model)[0] == pytest.approx(track(*model).log_likelihood, rel=1e-11)
