"""What all benchmarks share: a stopwatch, the shared data and a table printer."""

import time
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"


def timed(call, repeats=3, budget=5.0):
    """The least seconds of up to `repeats` calls, fewer once `budget` seconds are spent, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.3g}'.format)}", flush=True)
