"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

from bayesmdp.native.kernel_cache import cached
from bayesmdp.native.linking import LazyCompiler

# Everything in `fastmath` but the assumptions of no inf and no nan: log-probabilities reach -inf.
# Keep a loop's sum in a local. In an array, its order depends on where that lies in memory, and runs do not repeat.
_MATHS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_OPTIONS = _MATHS | {"nogil": True, "no_cfunc_wrapper": True, "pipeline_class": LazyCompiler}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, and release the GIL so that `in_threads` can share the work."""
    return cached(numba.njit(**_OPTIONS)(function))


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to the arrays that it hands on."""
    return cached(numba.njit(_nrt=False, **_OPTIONS)(function))


def inline_kernel(function: Callable[..., Any]) -> Any:
    """A small piece of other kernels, pasted into each so that its loops fuse with theirs."""
    return numba.njit(inline="always", **_MATHS)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It compiles sooner for having no entry from Python."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
