"""What the default advice earns in worlds that none of our models describes exactly.

`python -m benchmarks.worlds RESULTS.jsonl [SETS]` simulates that many sets of records in each world, analyses
them, and scores the advice in the world itself. It adds to RESULTS.jsonl, so a stopped run goes on where it was.
To measure another version, run this file with that version installed.
"""

import json
import sys
import warnings
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

import bayesmdp as bm

STEPS, TRIPS, SEASONS, SWITCH_COST, EFFORT_COST = 100, 30, 10, 0.25, 0.3


class World(NamedTuple):
    """The fish start as `initial[h]`, move as `moves[site fished, h, h']`, and bite with the chance `bite[site, h]`."""

    initial: np.ndarray
    moves: np.ndarray
    bite: np.ndarray


def wandering(sites, stay):
    return np.where(np.eye(sites), stay, (1 - stay) / (sites - 1))


def unmoved(initial, moves, bite):
    """A world whose fish take no notice of the angler."""
    return World(np.array(initial), np.array([moves] * len(bite)), np.array(bite))


def two_schools():
    schools = np.array(
        [[(a == site) + (b == site) for a, b in product(range(3), repeat=2)] for site in range(3)]
    )
    return unmoved(np.full(9, 1 / 9), np.kron(wandering(3, 0.97), wandering(3, 0.9)), 1 - 0.9 * 0.65**schools)


def shifting_run():
    peaks, day = np.arange(26, 75, 8), np.arange(STEPS)
    bite = 0.03 + 0.8 * np.exp(-(((day - peaks[:, None]) / 12) ** 2) / 2)
    next_day = np.eye(STEPS, k=1) + np.diag(day == STEPS - 1)
    return unmoved(np.kron(np.full(7, 1 / 7), day == 0), np.kron(np.eye(7), next_day), [bite.ravel()])


WORLDS = {
    "fixed sites": unmoved([1], [[1]], [[0.3], [0.42]]),
    "good and bad trips": unmoved([0.3, 0.4, 0.3], np.eye(3), [[0.12, 0.28, 0.55]] * 2),
    "a run whose timing shifts": shifting_run(),
    "two schools": two_schools(),
    "a school that flees": World(
        np.full(2, 0.5),
        np.array([[[0.85, 0.15], [0.02, 0.98]], [[0.98, 0.02], [0.15, 0.85]]]),
        np.array([[0.55, 0.1], [0.1, 0.55]]),
    ),
    "the lake": unmoved([0.5, 0.5], wandering(2, 0.95), [[0.4, 0.1], [0.1, 0.4]]),
}


def records(world, seed):
    """An angler who moves on after five misses in a row, and now and then for no reason."""
    rng, sites, rows = np.random.default_rng(seed), len(world.bite), []
    for trip in range(TRIPS if sites > 1 else SEASONS):
        fish, site, misses = rng.choice(len(world.initial), p=world.initial), rng.integers(sites), 0
        for step in range(STEPS):
            fish = rng.choice(len(world.initial), p=world.moves[site, fish])
            catch = int(rng.random() < world.bite[site, fish])
            date = {"date": pd.Timestamp(2010 + trip, 6, 1) + pd.Timedelta(days=step)} if sites == 1 else {}
            rows.append({"trip": trip, "site": "ABC"[site], "catch": catch, **date})
            misses = (misses + 1) * (1 - catch)
            if sites > 1 and (misses == 5 or rng.random() < 0.02):
                site, misses = (site + rng.integers(1, sites)) % sites, 0
    return pd.DataFrame(rows)


@cache
def problem(name, start):
    """The world as a POMDP. Its state is the angler's site and the fish's; at one site, the angler can stay ashore."""
    initial, moves, bite = WORLDS[name]
    sites, size = bite.shape
    seen = np.stack([1 - bite, bite], axis=2)
    pay = np.einsum("aht,at->ha", moves, bite)
    if sites == 1:
        return bm.POMDP(
            sp.csr_array(moves[0].repeat(2, axis=0)),
            observation=[np.c_[seen[0], np.zeros(size)], np.tile([0, 0, 1], (size, 1))],
            reward=np.c_[pay - EFFORT_COST, np.zeros(size)],
            initial=initial,
            actions=["A", "ashore"],
            observations=["miss", "catch", "nothing seen"],
        )
    transition = np.einsum("o,ab,aht->ohabt", np.ones(sites), np.eye(sites), moves)
    return bm.POMDP(
        transition.reshape(sites * size, sites, -1),
        observation=np.tile(seen, (1, sites, 1)),
        reward=(pay - SWITCH_COST * (1 - np.eye(sites))[:, None]).reshape(-1, sites),
        initial=np.kron(np.eye(sites)[start], initial),
        actions=list("ABC"[:sites]),
        observations=["miss", "catch"],
    )


@cache
def yardsticks(name):
    """The returns of the best fixed site or calendar, and of the best plan of one who knows the world."""
    initial, moves, bite = WORLDS[name]
    means = np.array(
        [
            [initial @ np.linalg.matrix_power(m, 1 + step) @ b for step in range(STEPS)]
            for m, b in zip(moves, bite, strict=True)
        ]
    )
    baseline = means.sum(axis=1).max() if len(bite) > 1 else (means - EFFORT_COST).clip(0).sum()
    best = bm.solve(problem(name, int(means.sum(axis=1).argmax())), horizon=STEPS, effort=4)
    return baseline, best.lower


def trial(name, seed):
    is_run = len(WORLDS[name].bite) == 1
    cost = {"effort_cost": EFFORT_COST} if is_run else {"switch_cost": SWITCH_COST}
    analysis = bm.analyze(records(WORLDS[name], seed), horizon=STEPS, seed=seed, **cost)
    start = getattr(analysis.decision, "start", None)
    world = problem(name, "ABC".index(start) if isinstance(start, str) else start or 0)
    policy = analysis.policy.controller(STEPS) if analysis.recommended == "stay" else analysis.policy
    earned = bm.evaluate(policy, world, horizon=STEPS, tol=0.1).value
    baseline, best = yardsticks(name)
    sound = getattr(analysis, "standing", "sound") == "sound"
    return {
        "world": name,
        "seed": seed,
        "regret": best - earned,
        "sound": sound,
        "sound and harmful": bool(sound and earned < 0.99 * baseline),
        "advice": analysis.recommended,
    }


def main(path, sets):
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    path.touch()
    done = [json.loads(line) for line in path.read_text().splitlines()]
    for seed, name in product(range(sets), WORLDS):
        if not any((row["world"], row["seed"]) == (name, seed) for row in done):
            done.append(trial(name, seed))
            path.write_text("".join(f"{json.dumps(row)}\n" for row in done))
    by_world = pd.DataFrame(done).groupby("world", sort=False)
    print(by_world[["regret", "sound", "sound and harmful"]].mean().assign(sets=by_world.size()).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50)
