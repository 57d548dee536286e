"""What all benchmarks share: a stopwatch, the shared data and a table printer."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
BAYESMDP = [sys.executable, "-m", "bayesmdp"]
# An effective sample size varies by a third from one seed to the next.
SEEDS = range(1, 6)


def timed(call, repeats=3, budget=5.0):
    """The least seconds of up to `repeats` calls, fewer once `budget` seconds are spent, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


# A child's peak memory starts from its parent's, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


def whole_process(command, folder):
    """The seconds, peak megabytes and output of a command that runs in `folder`."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
    run = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if run.returncode:
        raise RuntimeError(f"{command} failed: {run.stderr}")
    seconds, peak = map(float, run.stderr.split()[-2:])
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), run.stdout


def print_table(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.3g}'.format)}", flush=True)
