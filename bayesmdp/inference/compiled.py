"""A model as machine code, found in memory or on disk before it is ever compiled. Needs no PyMC."""

from __future__ import annotations

import pickle
import sys
import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from bayesmdp.inference import storage
from bayesmdp.inference.recipe import Recipe

_in_memory: dict[str, Compiled] = {}
_one_at_a_time = threading.Lock()


class Source(NamedTuple):
    """One of the functions' arrays: a recipe's data by name, or the length of one of its coords."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    is_length: bool


class Function(NamedTuple):
    """A C function, by its name in one of Numba's code libraries."""

    library: Any
    name: str

    @property
    def address(self) -> int:
        return self.library.get_pointer_to_function(self.name)


@dataclass(frozen=True)
class Compiled:
    """The C functions that compiling.py describes, and what they take and give.

    Attributes:
        functions: "start" gives the shapes of `free` and `dims`, then each unconstrained variable's starting
            value. "density" gives the log density and its gradient. "report" gives the point, then `dims`.
        sources: The arrays that all three take.
        free: The number of axes of each unconstrained variable.
        dims: For each parameter and Deterministic, the name of each axis.
    """

    functions: dict[str, Function]
    sources: list[Source]
    free: dict[str, int]
    dims: dict[str, tuple[str, ...]]

    def with_libraries(self, convert: Any) -> Compiled:
        functions = {
            role: Function(convert(library), name) for role, (library, name) in self.functions.items()
        }
        return replace(self, functions=functions)


def compiled_for(recipe: Recipe) -> Compiled:
    """The machine code for the recipe's key."""
    with _one_at_a_time:
        if recipe.key not in _in_memory:
            _in_memory[recipe.key] = _load_or_compile(recipe) if recipe.lasting else _compile(recipe)
        return _in_memory[recipe.key]


def _load_or_compile(recipe: Recipe) -> Compiled:
    """Keeps the object code as Numba's own cache does. That cache needs a source file, and notices no damage."""
    context = cpu_target.target_context
    path = storage.path_for(recipe.key, processor=context.codegen().magic_tuple())
    if stored := storage.load(path):
        with global_compiler_lock:
            rtsys.initialize(context)
            return pickle.loads(stored).with_libraries(context.codegen().unserialize_library)
    compiled = _compile(recipe)
    # Such code holds addresses of this process, as it does for a constant above a megabyte.
    if not any(function.library.has_dynamic_globals for function in compiled.functions.values()):
        portable = compiled.with_libraries(lambda library: library.serialize_using_object_code())
        storage.store(path, pickle.dumps(portable))
    return compiled


def _compile(recipe: Recipe) -> Compiled:
    print(f"Compiling the model{' (later runs skip this)' * recipe.lasting}...", file=sys.stderr, flush=True)
    from bayesmdp.inference.compiling import compile_recipe

    return compile_recipe(recipe)
