"""A school that moves more when the tide runs: a covariate on movement, in one `HiddenMarkov`.

    python models/tides.py

Each cast is logged with its site and whether the tide was slack or running. The plan follows the tide's cycle.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayesmdp as bm

# For each cast of a cycle: 0 at slack water, and 1 when the tide runs.
TIDE = np.array([0, 0, 0, 0, 1, 1])
SWITCH_COST = 0.2


def simulated_log(p_stay=(0.98, 0.7), p_catch=(0.1, 0.6), trips=30, casts=60, seed=1):
    rng = np.random.default_rng(seed)
    trip, cast = np.indices((trips, casts))
    tide, site = TIDE[cast % len(TIDE)], rng.random(trip.shape).round().cumsum(axis=1).astype(int) // 4 % 2
    school = (
        rng.integers(2, size=(trips, 1)) + (rng.random(trip.shape) > np.take(p_stay, tide)).cumsum(axis=1)
    ) % 2
    catch = rng.random(trip.shape) < np.take(p_catch, site == school)
    return pd.DataFrame(
        {"trip": trip.ravel(), "tide": tide.ravel(), "site": site.ravel(), "catch": catch.ravel() + 0}
    )


def tide_model(log):
    with pm.Model(coords={"tide": ["slack", "running"], "state": ["A", "B"]}) as model:
        p_stay = pm.Beta("p_stay", 4, 1, dims="tide")
        p_high = pm.Beta("p_high", 2, 2)
        p_low = pm.Deterministic("p_low", p_high * pm.Beta("share", 1, 2))
        stay = p_stay[:, None, None]
        bm.HiddenMarkov(
            "catch",
            stay * np.eye(2) + (1 - stay) * (1 - np.eye(2)),
            pm.Bernoulli.dist(pm.math.switch(np.eye(2), p_high, p_low)),
            transition_index=log["tide"],
            index=log["site"],
            trip=log["trip"],
            observed=log["catch"],
        )
    return model


def tide_problem(draw):
    chances = {"p_high": draw["p_high"], "p_low": draw["p_low"], "switch_cost": SWITCH_COST}
    lakes = [bm.Lake().problem(p_stay=p_stay, **chances) for p_stay in np.asarray(draw["p_stay"])]
    return bm.Stages([lakes[tide] for tide in TIDE], repeat=True)


if __name__ == "__main__":
    print(bm.analyze(tide_model(simulated_log()), problem=tide_problem, horizon=60, seed=1))
