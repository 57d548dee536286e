"""On a first run, another core compiles the planners' kernels while this one compiles the model."""

import atexit
import subprocess
import sys

from bayesmdp.core.parallel import thread_count
from bayesmdp.native.kernel_cache import kernel_store

_REHEARSAL = """
import bayesmdp as bm
from bayesmdp.families.lake.rules import best_threshold
lakes = bm.Ensemble([bm.Lake().problem(p_stay=0.9 + n / 500, p_high=0.4, p_low=0.1) for n in range(40)])
plan = bm.solve(lakes, horizon=100).policy
bm.compare({"plan": plan, "rule": best_threshold(lakes, 100)}, lakes, 100).trip_interval("rule")
bm.value_of_information(lakes, 100, policy=plan)
"""


def compile_ahead() -> None:
    """The kernels reach this process through their cache. If the other one fails or is late, only time is lost."""
    if thread_count() > 1 and not any(kernel_store().folder.glob("*")):
        quiet = subprocess.DEVNULL
        other = subprocess.Popen(
            [sys.executable, "-P", "-c", _REHEARSAL], stdin=quiet, stdout=quiet, stderr=quiet
        )
        atexit.register(other.kill)
