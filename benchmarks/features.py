"""Every feature on a small input, a usual one and one ten times larger, with peak memory.

    python -m benchmarks.features [PART OF A NAME ...]

Each cell is a process of its own, with warm caches. From Python it is the time of the call, and from the command
line that of the whole process. Memory is the whole process's peak. The inputs are simulated.
"""

import shlex
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp

import bayesmdp as bm
from benchmarks.timing import BAYESMDP, print_table, whole_process
from models import tides

SCALES = {"small": 0.1, "usual": 1, "10 times": 10}
LAKE = {"p_stay": 0.93, "p_high": 0.45, "p_low": 0.15}
COUNTS = {"p_stay": 0.9, "rate": [1.5, 4], "shape": 3, "day_sd": 0.4}


def scaled(usual, scale):
    return max(1, round(usual * scale))


def casts(scale):
    return bm.Lake().simulate(**LAKE, trips=scaled(40, scale), steps=120, seed=11)


def counts(scale):
    steps = scaled(150, scale)
    like = {
        "step": np.repeat(range(steps), 6),
        "site": list("ABC") * 2 * steps,
        "effort": [1, 2.5] * 3 * steps,
    }
    return bm.Lake(day_effects=True).simulate(like=bm.read_records(like | {"catch": 0}), **COUNTS, seed=12)


def season(scale):
    return bm.Run().simulate(
        p_stay=[0.95, 0.93], rate=[1, 7], shape=2, trips=scaled(10, scale), steps=120, seed=13
    )


def landings(scale):
    return bm.Stock().simulate(years=max(10, scaled(30, scale)), seed=14)


def transitions(scale):
    rng, rows = np.random.default_rng(15), scaled(2000, scale)
    columns = {
        name: rng.integers(size, size=rows) for name, size in (("state", 8), ("action", 3), ("next_state", 8))
    }
    return columns | {"reward": rng.normal(columns["state"] * columns["action"] % 5)}


def chances(rng, rows, columns, successors):
    places = np.repeat(range(rows), successors), rng.integers(columns, size=rows * successors)
    return sp.csr_array((rng.dirichlet(np.ones(successors), rows).ravel(), places), (rows, columns))


def mdp(scale):
    rng, states = np.random.default_rng(16), scaled(5000, scale)
    return bm.MDP(chances(rng, 4 * states, states, 4), rng.random((states, 4)), 0.97)


def pomdp(scale):
    rng, states = np.random.default_rng(17), scaled(30, scale)
    observation = rng.dirichlet(np.full(4, 0.2), (3, states))
    return bm.POMDP(chances(rng, 3 * states, states, 2), observation, rng.random((states, 3)), 0.9)


def lakes(scale):
    return bm.Lake().fit(casts(0.2), seed=1, draws=2500).ensemble(scaled(1000, scale), switch_cost=0.3)


def one_trip(scale):
    problem = bm.Lake().problem(**LAKE)
    trip = bm.simulate(bm.Threshold(0.3), problem, horizon=scaled(20_000, scale), trips=1, seed=18)
    return problem, trip.actions[0], trip.observations[0]


def years(scale):
    """A backtest needs some trips to fit, and others to replay."""
    return bm.Run().simulate(
        p_stay=[0.95, 0.93], rate=[1, 7], shape=2, trips=scaled(20, scale), steps=60, seed=20
    )


def own_model(scale):
    return tides.tide_model(tides.simulated_log(trips=scaled(30, scale)))


def stages(scale):
    highs = 0.5 + 0.3 * np.sin(np.arange(scaled(50, scale)) / 8)
    return bm.Stages([bm.Lake().problem(**LAKE | {"p_high": high}) for high in highs])


def timed_mdp(scale):
    problem = mdp(scale)
    return problem.replace(duration=np.tile([1, 1.5, 2, 3], (problem.n_states, 1)))


def costly_mdp(scale):
    problem = mdp(scale / 10)
    return problem.replace(measures={"cost": bm.Measure(np.tile([0, 0, 1, 1], (problem.n_states, 1)))})


def fitted(scale):
    return bm.Lake().fit(casts(scale), seed=1)


def written(name, make):
    """What makes the input for a scale and saves it as `name`."""

    def write(scale):
        made = make(scale)
        made.save(name) if hasattr(made, "save") else bm.write_problem(made, name)
        return name

    return write


def advised(scale):
    bm.analyze(casts(1), seed=1).fit.save("fit.nc")
    bm.Lake().simulate(**LAKE, trips=1, steps=scaled(8, scale), seed=19).save("today.csv")


RULES = {"stay": bm.Stay(), **{str(t): bm.Threshold(t) for t in (0.2, 0.3, 0.4)}}
# For each feature: its usual input in words, what makes the input, and the call or the command line.
FEATURES = {
    "read_records": ("4,800 rows", written("a.csv", casts), bm.read_records),
    "read_problem": ("5,000 states", written("a.mdp", mdp), bm.read_problem),
    "write_problem": ("5,000 states", mdp, lambda problem: bm.write_problem(problem, "a.mdp")),
    "forward_filter": ("20,000 steps", one_trip, lambda trip: bm.forward_filter(*trip)),
    "smooth": ("20,000 steps", one_trip, lambda trip: bm.smooth(*trip)),
    "likeliest_path": ("20,000 steps", one_trip, lambda trip: bm.likeliest_path(*trip)),
    "sample_paths": ("20,000 steps", one_trip, lambda trip: bm.sample_paths(*trip, seed=1)),
    "Lake.fit": ("4,800 casts", casts, partial(bm.Lake().fit, seed=1)),
    "Lake.fit, counts": ("900 rows, 3 sites", counts, partial(bm.Lake().fit, seed=1)),
    "Run.fit": ("1,200 days", season, partial(bm.Run().fit, seed=1)),
    "Stock.fit": ("30 years", landings, partial(bm.Stock().fit, seed=1)),
    "Tabular.fit": ("2,000 rows", transitions, partial(bm.Tabular().fit, seed=1)),
    "save, load_fit": ("4,800 casts", fitted, lambda fit: (fit.save("a.nc"), bm.load_fit("a.nc"))),
    "check": ("4,800 casts", fitted, partial(bm.check, seed=1)),
    "cross_validate": ("4,800 casts", fitted, lambda fit: bm.cross_validate({"lake": fit}, seed=1)),
    "calibrate": (
        "10 repeats",
        lambda scale: max(2, scaled(10, scale)),
        lambda repeats: bm.calibrate(bm.Lake(), casts(0.1), repeats=repeats, seed=1),
    ),
    "solve, MDP": ("5,000 states", mdp, bm.solve),
    "evaluate, MDP": ("5,000 states", mdp, lambda problem: bm.evaluate([0] * problem.n_states, problem)),
    "solve, POMDP": ("30 states", pomdp, bm.solve),
    "solve, ensemble": ("1,000 draws", lakes, partial(bm.solve, horizon=100)),
    "solve_each": ("1,000 draws", lakes, partial(bm.solve_each, horizon=100)),
    "compare": ("1,000 draws", lakes, lambda ensemble: bm.compare(RULES, ensemble, horizon=100).table),
    "simulate": (
        "1,000 trips",
        lambda scale: scaled(1000, scale),
        lambda trips: bm.simulate(RULES["0.3"], bm.Lake().problem(**LAKE), horizon=100, trips=trips, seed=1),
    ),
    "sweep": (
        "1,000 draws",
        lakes,
        lambda draws: bm.sweep(bm.Threshold, draws, 100, threshold=[0.1, 0.25, 0.4]),
    ),
    "value_of_information": ("1,000 draws", lakes, partial(bm.value_of_information, horizon=100)),
    "analyze": ("4,800 casts", casts, partial(bm.analyze, seed=1)),
    "Analysis.save": (
        "4,800 casts",
        lambda scale: bm.analyze(casts(scale), seed=1),
        lambda analysis: analysis.save("out", overwrite=True),
    ),
    "fit, own model": ("1,800 casts", own_model, partial(bm.fit, seed=1)),
    "rivals": ("4,800 casts", casts, partial(bm.Lake().rivals, seed=1)),
    "backtest": ("1,200 days", years, partial(bm.backtest, seed=1)),
    "solve, stages": ("50 stages", stages, bm.solve),
    "solve, durations": ("5,000 states", timed_mdp, bm.solve),
    "solve, limits": ("500 states", costly_mdp, partial(bm.solve, horizon=20, limits={"cost": 5})),
    "explain": ("4,800 casts", casts, partial(bm.explain, seed=1)),
    "bayesmdp backtest": ("1,200 days", written("a.csv", years), "backtest a.csv --seed 1"),
    "bayesmdp explain": ("4,800 casts", written("a.csv", casts), "explain a.csv {report}"),
    "bayesmdp inspect": ("4,800 rows", written("a.csv", casts), "inspect a.csv"),
    "bayesmdp simulate": ("20 trips", lambda scale: None, "simulate --trips {trips} --out b.csv --overwrite"),
    "bayesmdp solve, MDP": ("5,000 states", written("a.mdp", mdp), "solve a.mdp"),
    "bayesmdp solve, POMDP": ("30 states", written("a.pomdp", pomdp), "solve a.pomdp"),
    "bayesmdp analyze": ("4,800 casts", written("a.csv", casts), "analyze a.csv {report}"),
    "bayesmdp analyze, counts": ("900 rows, 3 sites", written("a.csv", counts), "analyze a.csv {report}"),
    "bayesmdp analyze, run": ("1,200 days", written("a.csv", season), "analyze a.csv {report}"),
    "bayesmdp analyze, stock": ("30 years", written("a.csv", landings), "analyze a.csv {report}"),
    "bayesmdp compare": (
        "4,800 casts",
        written("a.nc", lambda s: bm.analyze(casts(s), seed=1).fit),
        "compare a.nc",
    ),
    "bayesmdp advise": ("8 casts", advised, "advise fit.nc today.csv"),
}


def run_cell(name, scale):
    """In the cell's own process: make the input, and print the seconds of a call from Python."""
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    _, make, call = FEATURES[name]
    if callable(call):
        call(make(min(SCALES.values())))
    given = make(scale)
    if callable(call):
        start = time.perf_counter()
        call(given)
        print(time.perf_counter() - start)


def measure(name, scale, warm_up):
    """Seconds, and peak megabytes."""
    call = FEATURES[name][2]
    with tempfile.TemporaryDirectory() as folder:
        script = f"from benchmarks.features import run_cell; run_cell({name!r}, {scale})"
        cell = partial(whole_process, [sys.executable, "-c", script], folder)
        if callable(call):
            _, megabytes, output = cell()
            return float(output.split()[-1]), megabytes
        cell()
        line = call.format(trips=scaled(20, scale), report="--seed 1 --out out --overwrite")
        return [whole_process([*BAYESMDP, *shlex.split(line)], folder)[:2] for _ in range(1 + warm_up)][-1]


def main(wanted):
    rows = []
    for name in (name for name in FEATURES if not wanted or any(part in name for part in wanted)):
        cells = {size: measure(name, scale, size == "small") for size, scale in SCALES.items()}
        rows.append({"feature": name, "usual input": FEATURES[name][0]})
        rows[-1] |= {
            size: f"{seconds:.2g} s, {megabytes:.0f} MB" for size, (seconds, megabytes) in cells.items()
        }
        print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    print_table("Time and peak memory", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
