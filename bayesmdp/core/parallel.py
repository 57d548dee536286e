"""Sharing work among threads on one machine, and among an executor's workers on many.

Kernels release the GIL and run in a plain thread pool. Numba's own `parallel=True` is avoided: it compiles
several times slower, and its fallback threading layer aborts when two Python threads call it at once.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise

from bayesmdp.core.progress import progress

_THREAD_NAME = "bayesmdp"


@cache
def thread_count() -> int:
    """The usable cores, or `NUMBA_NUM_THREADS` where that is set. Asking Numba would mean importing it."""
    if (stated := os.environ.get("NUMBA_NUM_THREADS", "")).isdigit():
        return max(int(stated), 1)
    return os.process_cpu_count() or 1


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(max(thread_count() - 1, 1), _THREAD_NAME)


def in_threads[T](work: Callable[[int, int], T], count: int, *, grain: int = 1) -> list[T]:
    """Call `work(start, stop)` on consecutive parts of `range(count)`, each of at least `grain` items.

    The parts depend on the number of threads, so an item's result must not depend on its part.
    """
    parts = min(thread_count(), count // max(grain, 1))
    if parts < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return [work(0, count)]
    first, *others = pairwise(count * part // parts for part in range(parts + 1))
    pool = _pool(os.getpid())
    futures = [pool.submit(work, *part) for part in others]
    try:
        results = [work(*first)]
        # On a busy machine a thread may not have started yet, and its part is sooner done here.
        for part, future in zip(others, futures, strict=True):
            results.append(work(*part) if future.cancel() else future.result())
        return results
    finally:
        wait([future for future in futures if not future.cancel()])


def run_jobs[Job, T](
    work: Callable[[Job], T], jobs: Iterable[Job], *, executor: Executor | None, label: str
) -> list[T]:
    """`work(job)` for each job, in order: here, or on `executor`, for which `work` and jobs must pickle."""
    jobs = list(jobs)
    results = map(work, jobs) if executor is None else executor.map(work, jobs)
    return list(progress(label, len(jobs), results))
