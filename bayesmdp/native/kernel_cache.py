"""What takes the place of Numba's cache, which watches only a kernel's own file and trusts whatever it reads."""

import itertools
import os
import pickle
import secrets
import sys
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from bayesmdp.native.sources import PACKAGE, module_digest
from bayesmdp.native.store import Store, numba_settings

_MOST_FILES = 3000
_TOOLS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__, numba_settings())

# Numba numbers its symbols from 1 in each process. Two closures from different processes could then share
# a name, and a call would reach whichever was loaded first.
if isinstance(FunctionIdentity._unique_ids, itertools.count):
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))


def cached(kernel: Any) -> Any:
    """Keep a kernel on disk, under the source of its module and of all that the module imports."""
    function = kernel.py_func
    if source := module_digest(function.__code__.co_filename):
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        use_cache(kernel, (source, place), function.__closure__ or ())
    return kernel


def use_cache(kernel: Any, identity: object, closure: Any = ()) -> None:
    """Keep a kernel on disk. `identity` and the cells of `closure` must say all about its code."""
    if not isinstance(kernel._cache, NullCache):
        raise TypeError("Numba no longer keeps a kernel's cache where this package replaces it.")
    kernel._cache = _KernelCache(identity, closure)


@cache
def kernel_store() -> Store:
    if stated := os.environ.get("NUMBA_CACHE_DIR"):
        folder = Path(stated) / "bayesmdp"
    elif os.access(PACKAGE, os.W_OK):
        folder = PACKAGE / "__pycache__" / "kernels"
    else:
        folder = user_cache_path("bayesmdp") / "kernels"
    return Store(folder, ".nbc", _MOST_FILES)


class _KernelCache(NullCache):
    def __init__(self, identity: object, closure: Any) -> None:
        self._identity, self._closure = identity, closure

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        stored = kernel_store().load(self._key(signature, context))
        return stored and CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.lifted and not result.library.has_dynamic_globals:
            kernel_store().save(self._key(signature, result.target_context), dumps(result._reduce()))

    def _key(self, signature: Any, context: Any) -> object:
        captured = [dumps(cell.cell_contents) for cell in self._closure]
        return self._identity, captured, _described(signature), context.codegen().magic_tuple(), _TOOLS


def _described(kind: Any) -> object:
    """The name of a named tuple's type leaves out its fields."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        return str(kind), getattr(kind, "fields", None), [_described(part) for part in kind]
    return str(kind)
