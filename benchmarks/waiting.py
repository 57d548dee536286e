"""Whole processes, from the prompt to the prompt, beside what a PyMC user waits for.

python -m benchmarks.waiting [first]
"""

import json
import sys
import tempfile

import bayesmdp as bm
from benchmarks.timing import BAYESMDP, ROOT, SHARED, print_table, whole_process

MICE = SHARED / "data" / "mice_80_20.csv"
IMPORT_PYMC = [sys.executable, "-c", "import pymc"]
ANALYZE = [*BAYESMDP, "analyze", MICE, "--switch-cost", "0.25", "--json", "--out", "results", "--overwrite"]
RACES = {
    "--help": ([*BAYESMDP, "--help"], "import pymc", IMPORT_PYMC, 7),
    "solve the tiger": ([*BAYESMDP, "solve", ROOT / "models/tiger.pomdp"], "import pymc", IMPORT_PYMC, 7),
    "analyze the mice": (ANALYZE, "fit with scan", [sys.executable, "-m", "benchmarks.peers", MICE], 3),
}


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (ours, peer, theirs, repeats) in RACES.items():
            if ours is ANALYZE and not MICE.exists():
                continue
            # Taking turns shares out the machine's moods, and the first turn fills both sides' caches.
            turns = [[whole_process(command, folder) for command in (ours, theirs)] for _ in range(repeats)]
            own, other = (min(turn[side][0] for turn in turns[1:]) for side in (0, 1))
            rows.append(
                {"ours": name, "seconds": own, "peer": peer, "its seconds": other, "ratio": other / own}
            )
            if ours is ANALYZE:
                check_agreement(*(output for _, _, output in turns[-1]))
    print_table("Whole processes, with warm caches", rows)


def first_runs():
    """The demo beside a plain fit of its records, each with every cache empty."""
    with tempfile.TemporaryDirectory() as folder:
        bm.Lake().simulate(p_stay=0.95, p_high=0.4, p_low=0.1, trips=30, seed=1).save(f"{folder}/demo.csv")
        caches = [
            f"NUMBA_CACHE_DIR={folder}/n",
            f"BAYESMDP_CACHE={folder}/b",
            f"PYTENSOR_FLAGS=base_compiledir={folder}/p",
        ]
        commands = [*BAYESMDP, "demo"], [sys.executable, "-m", "benchmarks.peers", "demo.csv"]
        own, other = (whole_process(["env", *caches, *command], folder)[0] for command in commands)
    print_table("First runs", [{"demo": own, "fit with scan": other, "ratio": other / own}])


def check_agreement(ours, theirs):
    estimates = json.loads(ours)["parameters"]
    for name, mean in json.loads(theirs.splitlines()[-1].replace("'", '"')).items():
        assert abs(estimates[name]["mean"] - mean) < 0.002, name


if __name__ == "__main__":
    first_runs() if sys.argv[1:] == ["first"] else main()
