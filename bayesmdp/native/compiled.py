"""A model as machine code, found in memory or on disk before it is ever compiled. Needs no PyMC."""

import pickle
import sys
import threading
from typing import Any, NamedTuple

from bayesmdp.native import machine_code, model_cache
from bayesmdp.native.recipe import Recipe

_in_memory: dict[str, Compiled] = {}
_one_at_a_time = threading.Lock()


class Source(NamedTuple):
    """One of the functions' arrays: a recipe's data by name, or the length of one of its coords."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    is_length: bool


class Layout(NamedTuple):
    """What a model's C functions take and give.

    Attributes:
        sources: The arrays that they all take.
        free: The number of axes of each unconstrained variable.
        dims: For each parameter and Deterministic, the name of each axis.
    """

    sources: list[Source]
    free: dict[str, int]
    dims: dict[str, tuple[str, ...]]


class Compiled(NamedTuple):
    """The C functions that compiling.py describes, by name. `owner` keeps their code in memory."""

    layout: Layout
    addresses: dict[str, int]
    owner: Any


def compiled_for(recipe: Recipe) -> Compiled:
    """The machine code for the recipe's key."""
    with _one_at_a_time:
        if recipe.key not in _in_memory:
            _in_memory[recipe.key] = _load_or_compile(recipe) if recipe.lasting else _compile(recipe)
        return _in_memory[recipe.key]


def _load_or_compile(recipe: Recipe) -> Compiled:
    """A first run uses the stored form too, so that it gives the same draws as later ones, to the last bit."""
    path = model_cache.path_for(recipe, machine_code.processor())
    if (stored := model_cache.load(path)) is None:
        compiled = _compile(recipe)
        objects = {
            name: machine_code.object_code(function, name) for name, function in compiled.owner.items()
        }
        if None in objects.values():
            return compiled
        stored = pickle.dumps((compiled.layout, objects))
        model_cache.store(path, stored)
    layout, objects = pickle.loads(stored)
    return Compiled(layout, *machine_code.load(objects))


def _compile(recipe: Recipe) -> Compiled:
    print(f"Compiling the model{' (later runs skip this)' * recipe.lasting}...", file=sys.stderr, flush=True)
    from bayesmdp.native.compiling import compile_recipe

    layout, functions = compile_recipe(recipe)
    return Compiled(layout, {name: function.address for name, function in functions.items()}, functions)
