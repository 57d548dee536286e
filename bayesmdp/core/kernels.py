"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Everything in `fastmath` but the assumptions of no inf and no nan: log-probabilities reach -inf.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, and release the GIL so that `in_threads` can share the work."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to the arrays that it hands on."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH, _nrt=False)(function)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """A small piece of other kernels, pasted into each so that its loops fuse with theirs."""
    return numba.njit(inline="always", error_model="numpy", fastmath=_FAST_MATH)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It compiles sooner for having no entry from Python."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH, **options)(function)
