"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba

# Everything in `fastmath` but the assumptions of no inf and no nan: log-probabilities reach -inf.
# Keep a loop's sum in a local. In an array, its order depends on where that lies in memory, and runs do not repeat.
_MATHS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, and release the GIL so that `in_threads` can share the work."""
    return _cached(numba.njit(nogil=True, **_MATHS)(function))


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to the arrays that it hands on."""
    return _cached(numba.njit(nogil=True, _nrt=False, **_MATHS)(function))


def inline_kernel(function: Callable[..., Any]) -> Any:
    """A small piece of other kernels, pasted into each so that its loops fuse with theirs."""
    return numba.njit(inline="always", **_MATHS)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It compiles sooner for having no entry from Python."""
    return numba.njit(nogil=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_MATHS)(function)


def _cached(compiled: Any) -> Any:
    """Numba's cache watches only a kernel's own file, and would outlive an upgrade of a kernel that it calls."""
    # With nowhere at all to write, each process compiles for itself.
    with suppress(RuntimeError, AttributeError):
        compiled.enable_caching()
        if others := _files_called(compiled.py_func.__globals__):
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, sorted(map(_digest, others))
    return compiled


def _files_called(names: dict[str, Any]) -> set[str]:
    """The files of the kernels that a module imports, and of those that they import in turn."""
    modules = (value.py_func.__globals__ for value in names.values() if numba.extending.is_jitted(value))
    others = {module["__file__"]: module for module in modules if module is not names}
    return set(others).union(*map(_files_called, others.values()))


@cache
def _digest(file: str) -> str:
    return sha256(Path(file).read_bytes()).hexdigest()
