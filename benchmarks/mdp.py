"""Finite MDPs against QuantEcon and mdpsolver: `python -m benchmarks.mdp [WORD ...]`.

Words pick the problems whose names hold them; "seeds", "memory" and "fresh" pick those sections. Each peer
setting runs in a process of its own, which is ended once it cannot be the fastest. Building a problem is not timed.
"""

import multiprocessing
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from functools import partial
from itertools import batched, pairwise

import mdpsolver
import numpy as np
import scipy.sparse as sp
from quantecon.markov import DiscreteDP
from threadpoolctl import threadpool_limits

import bayesmdp as bm
from benchmarks.timing import SEEDS, print_table, timed
from tests.mdp_examples import (
    THREE_STATE,
    dense_random,
    growth,
    inventory,
    random_inventory,
    river,
    scattered_grid,
    size_in_bytes,
    slippery_grid,
    sparse_random,
    two_queues,
)

TOL = 1e-6
LONGEST_WAIT = 30.0


def three_state():
    mdp = bm.MDP(*THREE_STATE)
    return np.where(mdp.available[..., None], mdp.transition, 1 / 3), np.where(
        mdp.available, mdp.expected_reward, -1e3
    )


def shuffled(transition, reward):
    """The same problem with its states in a random order."""
    order = np.random.default_rng(0).permutation(len(reward))
    rows = np.arange(reward.size).reshape(reward.shape)[order].ravel()
    return transition[rows][:, order], reward[order]


MAIN = {
    "dense, 1,000 states, 10 actions": (partial(dense_random, 1000, 10), (0.95, 0.999)),
    "random, 100,000 states, 5 actions": (partial(sparse_random, 100_000, 5, 5), (0.95, 0.999)),
    "slippery grid, 300 x 300": (partial(slippery_grid, 300), (0.95, 0.999)),
    "batch of 4,000, 30 states, 5 actions": (partial(dense_random, 30, 5, draws=(4000,)), (0.95,)),
}
OTHERS = {
    "tiny, 3 states": (three_state, (0.95,)),
    "small dense, 100 states, 4 actions": (partial(dense_random, 100, 4), (0.99,)),
    "chain, 20,000 states": (partial(river, 20_000), (0.95, 0.999)),
    "many actions, 200 states, 500 actions": (partial(sparse_random, 200, 500, 10), (0.99,)),
    "inventory, 400 states, 100 actions": (partial(inventory, 400, 100), (0.99,)),
    "shuffled grid, 100 x 100": (lambda: shuffled(*slippery_grid(100, goal=5050)), (0.99,)),
    "deterministic, 50,000 states, 4 actions": (partial(sparse_random, 50_000, 4, 1), (0.99,)),
}
SEEDED = {
    "scattered rewards, 300 x 300": (partial(scattered_grid, 300), 0.95),
    "scattered rewards, 160 x 160": (partial(scattered_grid, 160), 0.998),
    "two queues, 22,500 states": (partial(two_queues, 150), 0.995),
    "growth, 1,400 states, 200 actions": (partial(growth, 200, 7), 0.96),
    "inventory, 1,000 states, 100 actions": (partial(random_inventory, 1000, 100), 0.99),
}


def quantecon(transition, reward, discount, **settings):
    if sp.issparse(transition):
        pairs = np.divmod(np.arange(reward.size), reward.shape[1])
        problems = [DiscreteDP(reward.ravel(), sp.csr_matrix(transition), discount, *pairs)]
    else:
        arrays = zip(reward, transition, strict=True) if reward.ndim == 3 else [(reward, transition)]
        problems = [DiscreteDP(*own, discount) for own in arrays]
    # Its values are within half of epsilon.
    return lambda: [problem.solve(epsilon=2 * TOL, max_iter=10**6, **settings).v for problem in problems]


def cpp_solver(transition, reward, discount, **settings):
    n_states, n_actions = reward.shape[-2:]
    rows, models = sp.csr_array(transition.reshape(-1, n_states)), []

    def nested(entries):
        by_pair = (entries[start:stop].tolist() for start, stop in pairwise(rows.indptr.tolist()))
        return map(list, batched(map(list, batched(by_pair, n_actions, strict=True)), n_states, strict=True))

    tables = nested(rows.data), nested(rows.indices), reward.reshape(-1, n_states, n_actions).tolist()
    for chances, columns, rewards in zip(*tables, strict=True):
        models.append(mdpsolver.model())
        models[-1].mdp(discount=discount, rewards=rewards, tranMatProbs=chances, tranMatColumns=columns)
    return lambda: [model.solve(tolerance=TOL, **settings) or model.getValueVector() for model in models]


PEERS = {
    **{f"QuantEcon MPI k={k}": partial(quantecon, method="mpi", k=k) for k in (20, 5, 100)},
    "QuantEcon PI": partial(quantecon, method="pi"),
    "mdpsolver MPI": partial(cpp_solver, algorithm="mpi"),
    "mdpsolver MPI Gauss-Seidel": partial(cpp_solver, algorithm="mpi", update="gs", parallel=False),
}


def run_peer(peer, problem, limit, pipe):
    solve = peer(*problem)
    signal.setitimer(signal.ITIMER_REAL, limit)
    seconds, value = timed(solve, 1)
    signal.setitimer(signal.ITIMER_REAL, 0)
    # A second solve of an mdpsolver model would start from its answer.
    if peer.func is quantecon and seconds < 1:
        for threads in (None, 1):
            with threadpool_limits(threads):
                seconds = min(seconds, timed(solve, 200, budget=0.15)[0])
    pipe.send((seconds, np.array(value).ravel()))


def fastest_peer(problem, value, peers):
    """The least seconds among the settings whose values agree with `value`, and that setting."""
    best, forks = (LONGEST_WAIT, "none finished"), multiprocessing.get_context("fork")
    for name, peer in peers.items():
        receiver, sender = forks.Pipe(duplex=False)
        child = forks.Process(target=run_peer, args=(peer, problem, 1.1 * best[0] + 0.1, sender))
        child.start()
        sender.close()
        try:
            seconds, theirs = receiver.recv()
            if abs(theirs - value.ravel()).max() <= 2 * TOL:
                best = min(best, (seconds, name))
            else:
                print(f"{name} is off by {abs(theirs - value.ravel()).max():.2g}, and is left out.")
        except EOFError:
            pass
        child.join()
    return best


def side_by_side(problems, peers=PEERS):
    for name, (make, discounts) in problems.items():
        transition, reward = make()
        build, solve = (bm.Ensemble.from_arrays, bm.solve_each) if reward.ndim == 3 else (bm.MDP, bm.solve)
        for discount in discounts:
            problem = build(transition, reward, discount=discount)
            solve(problem)
            # A copy has none of the forms that an earlier solve cached.
            copies = iter([problem.replace() for _ in range(200)])
            seconds, solution = timed(lambda: solve(next(copies), tol=TOL), 200, budget=0.5)  # noqa: B023
            assert solution.converged
            theirs, peer = fastest_peer((transition, reward, discount), solution.value, peers)
            times = {"ms": 1000 * seconds, "peer ms": 1000 * theirs, "ratio": theirs / seconds}
            yield {"problem": name, "discount": str(discount), **times, "peer": peer}


def over_seeds(problems):
    """The seed on which each shape does worst against QuantEcon, and the geometric mean of its ratios."""
    peers = {name: peer for name, peer in PEERS.items() if peer.func is quantecon}
    for name, (make, discount) in problems.items():
        rows = [next(side_by_side({name: (partial(make, seed), [discount])}, peers)) for seed in SEEDS]
        yield min(rows, key=lambda row: row["ratio"]) | {"mean ratio": geometric_mean(rows)}


def geometric_mean(rows, column="ratio"):
    return np.exp(np.mean([np.log(row[column]) for row in rows]))


def memory():
    """Peak memory to build and solve, beside the size of the arrays that were given."""
    for name, make in [
        ("random", partial(sparse_random, 10**6, 5, 5)),
        ("grid", partial(slippery_grid, 1000)),
    ]:
        transition, reward = make()
        size = size_in_bytes(transition, reward)
        for discount in (0.95, 0.999):
            tracemalloc.start()
            start = time.perf_counter()
            assert bm.solve(bm.MDP(transition, reward, discount)).converged
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield {
                "problem": name,
                "discount": str(discount),
                "s": seconds,
                "MB": size / 1e6,
                "peak / size": peak / size,
            }


def fresh_process():
    scripts = {
        "bayesmdp": "import bayesmdp as bm; bm.solve(bm.MDP([[[1.0]]], [[1.0]], 0.9))",
        "QuantEcon": "from quantecon.markov import DiscreteDP; DiscreteDP([[1.0]], [[[1.0]]], 0.9).solve()",
    }
    for name, script in scripts.items():
        yield {
            "package": name,
            "s": timed(partial(subprocess.run, [sys.executable, "-c", script], check=True), 2)[0],
        }


def main(words):
    def chosen(name):
        return not words or any(word in name for word in words)

    warnings.filterwarnings("ignore", ".*fork")
    for form in (dense_random(5, 2), sparse_random(5, 2, 2)):
        for method in ("mpi", "pi"):
            quantecon(*form, 0.9, method=method)()
    for title, problems in [("The main problems", MAIN), ("Other shapes", OTHERS)]:
        if rows := list(side_by_side({name: problem for name, problem in problems.items() if chosen(name)})):
            print_table(f"{title}: {geometric_mean(rows):.1f} times as fast in geometric mean", rows)
    if rows := list(
        over_seeds({name: problem for name, problem in SEEDED.items() if chosen(f"seeds: {name}")})
    ):
        mean = geometric_mean(rows, "mean ratio")
        print_table(f"The worst of five seeds. All are {mean:.1f} times as fast in geometric mean", rows)
    if chosen("memory"):
        print_table("A million states", list(memory()))
    if chosen("fresh"):
        print_table("Import and first solve in a fresh process", list(fresh_process()))


if __name__ == "__main__":
    main(sys.argv[1:])
