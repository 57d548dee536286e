"""How soon the solver reaches the gap that SARSOP has after ten seconds: `python -m benchmarks.pomdp [NAME ...]`.

SARSOP's `pomdpsol` runs beside ours if it is on PATH. Reading the problem is timed for neither.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np

import bayesmdp as bm
from benchmarks.timing import SHARED, print_table, timed
from tests.examples import lake, random_pomdp
from tests.pomdp_oracles import SARSOP_RESULTS

FILES = ("Hallway", "Hallway2", "TagAvoid", "cit", "network", "rock_sample_5_4.v2", "heavenhell")
LAKE, LAKE_GAP = "lake", 1e-4
OTHERS = {
    LAKE: partial(lake, discount=0.95),
    "lake of 4 sites": partial(bm.Lake(sites=4).problem, p_stay=0.93, p_high=0.5, discount=0.95),
    "stock": bm.Stock().problem,
    "random, 30 states": partial(random_pomdp, 2027, states=30, actions=4, observations=5, discount=0.95),
}


def sarsop(name, problem):
    """Its seconds, lower bound and upper bound."""
    if not shutil.which("pomdpsol"):
        return SARSOP_RESULTS.get(name)
    with tempfile.TemporaryDirectory() as folder:
        path = SHARED / "pomdp" / f"{name}.pomdp"
        if name in OTHERS:
            bm.write_problem(problem, path := f"{folder}/problem.pomdp")
        command = ["pomdpsol", path, "--timeout", "20" if name == LAKE else "10"]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    seconds, _, _, lower, upper, *_ = re.findall(r"^(?: +[-+\de.]+){8} *$", output, re.MULTILINE)[-1].split()
    return float(seconds), float(lower), float(upper)


def race(name):
    problem = OTHERS[name]() if name in OTHERS else bm.read_problem(SHARED / "pomdp" / f"{name}.pomdp")
    if (theirs := sarsop(name, problem)) is None:
        return
    their_seconds, lower, upper = theirs
    gap = LAKE_GAP if name == LAKE else upper - lower
    bm.solve(problem, effort=0.02)
    seconds, ours = timed(lambda: bm.solve(problem, tol=gap, time_limit=60))
    printing = 1e-5 * max(abs(lower), abs(upper))
    if not ours.converged or ours.lower > upper + printing or ours.upper < lower - printing:
        raise RuntimeError(f"On {name}, SARSOP has {lower} to {upper}. {ours}")
    yield {
        "problem": name,
        "SARSOP s": their_seconds,
        "its gap": upper - lower,
        "our s": seconds,
        "our gap": ours.gap,
        "ratio": their_seconds / seconds,
    }


def main(wanted):
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    if not shutil.which("pomdpsol"):
        print("pomdpsol is not on PATH. SARSOP's figures are from another machine, so the ratios are rough.")
    for title, names in [("Standard files", FILES if SHARED.is_dir() else ()), ("Other problems", OTHERS)]:
        if rows := [row for name in names if name in (wanted or names) for row in race(name)]:
            mean = np.exp(np.mean([np.log(row["ratio"]) for row in rows]))
            print_table(f"{title}: {mean:.1f} times as soon in geometric mean", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
