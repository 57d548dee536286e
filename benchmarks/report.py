"""What the report adds to an analysis, and how fast the explorer redraws: python -m benchmarks.report"""

import statistics
import sys
import tempfile
import time

import numpy as np

import bayesmdp as bm
from benchmarks.timing import print_table, whole_process

# A fresh process, so that importing matplotlib and Jinja is counted.
_REPORTING = """
import dataclasses, time, bayesmdp as bm
analysis = bm.analyze({records}, seed=1)
start = time.perf_counter()
from bayesmdp.report.page import Report
report = Report(**{{field.name: getattr(analysis, field.name) for field in dataclasses.fields(Report)}})
report.html(), report.summary_png()
print(time.perf_counter() - start)
"""
_RECORDS = {
    "lake, 3,000 rows": "bm.Lake().simulate(p_high=0.4, trips=30, seed=1)",
    "lake, one trip of 100,000": "bm.Lake().simulate(p_high=0.4, trips=1, steps=100_000, seed=1)",
}
_DRAGS = {"threshold": np.linspace(0.1, 0.6, 21), "p_high": np.linspace(0.2, 0.6, 21)}


def report_rows():
    with tempfile.TemporaryDirectory() as folder:
        for name, records in _RECORDS.items():
            *_, output = whole_process([sys.executable, "-c", _REPORTING.format(records=records)], folder)
            yield {"records": name, "seconds": float(output)}


def redraw_milliseconds(control, values):
    times = []
    for value in values:
        start = time.perf_counter()
        control.value = value
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def explorer_rows():
    for policy, horizon in [("threshold", 100), ("threshold", 400), ("optimal", 100)]:
        controls = bm.explore(policy=policy, horizon=horizon).controls
        times = {
            f"{name}, ms": redraw_milliseconds(controls[name], values) for name, values in _DRAGS.items()
        }
        yield {"policy": policy, "steps": horizon} | times


if __name__ == "__main__":
    print_table("The report and its summary picture, imports included", report_rows())
    print_table("The explorer's median redraw, by the slider moved", explorer_rows())
