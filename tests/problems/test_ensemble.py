import numpy as np
import pytest
import scipy.sparse as sp
import xarray as xr

import bayesmdp as bm
from tests.examples import lake, random_pomdp, tiger


def random_mdp(seed, sparse=False):
    rng = np.random.default_rng(seed)
    transition, reward = rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2, 3))
    if sparse:
        return bm.MDP(sp.csr_array(transition.reshape(6, 3)), sp.csr_array(reward.reshape(6, 3)), 0.9)
    return bm.MDP(transition, reward, 0.9)


@pytest.mark.parametrize("build", [random_pomdp, random_mdp, lambda seed: random_mdp(seed, sparse=seed != 1)])
def test_draws_come_back_as_they_went_in(build):
    problems = [build(seed) for seed in range(4)]
    ensemble = bm.Ensemble(problems, parameters={"seed": range(4)})
    for given, returned in [*zip(problems, ensemble, strict=True), (problems[3], ensemble[[0, 3]][1])]:
        assert type(returned) is type(given)
        np.testing.assert_allclose(returned.sparse_transition.toarray(), given.sparse_transition.toarray())
        np.testing.assert_allclose(returned.expected_reward, given.expected_reward)
    assert list(ensemble[1::2].parameters["seed"]) == [1, 3]


@pytest.mark.parametrize("build", [random_mdp, lambda seed: lake(0.5 + seed / 10, 0.3 + seed / 8)])
def test_the_mean_problem_has_the_mean_expected_reward(build):
    problems = [build(seed) for seed in range(4)]
    mean = bm.Ensemble(problems).mean()
    np.testing.assert_allclose(mean.transition, np.mean([p.transition for p in problems], axis=0))
    np.testing.assert_allclose(mean.expected_reward, np.mean([p.expected_reward for p in problems], axis=0))


@pytest.mark.parametrize(
    ("problems", "cause"),
    [
        ([], "at least one"),
        ([tiger(), lake()], "Problem 1 has states"),
        ([tiger(), tiger(0.75)], "share their discount"),
        ([random_mdp(0), random_pomdp(0)], "all MDPs or all POMDPs"),
    ],
)
def test_unlike_problems_are_refused(problems, cause):
    with pytest.raises(bm.InputError, match=cause):
        bm.Ensemble(problems)


def test_any_posterior_becomes_an_ensemble():
    bites = np.linspace(0.3, 0.9, 24).reshape(2, 6, 2) * [0.1, 1]
    posterior = xr.Dataset({"bite": (("chain", "draw", "level"), bites)}, {"level": ["low", "high"]})
    ensemble = bm.Ensemble.from_posterior(posterior, lambda draw: lake(0.9, *draw["bite"][::-1]), draws=4)
    highs = bites[..., 1].ravel()[::3]
    np.testing.assert_allclose(ensemble.parameters["bite[high]"], highs)
    np.testing.assert_allclose(ensemble.observation[:, 0, 0, 1], highs)
