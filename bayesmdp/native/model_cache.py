"""Compiled models, in memory and on disk. One is used only if it is what a fresh compile would give.

Machine code is filed under the fingerprint of its graph. A recipe's key leads to that fingerprint with no import
of PyMC, for as long as nothing in the package, the libraries or their settings changes.
"""

import os
import pickle
import sys
import threading
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path

from bayesmdp.core.progress import announced
from bayesmdp.native import machine_code
from bayesmdp.native.pytensor_config import double_precision, pytensor_settings
from bayesmdp.native.recipe import Recipe
from bayesmdp.native.signature import Signature
from bayesmdp.native.sources import module_digest, package_digest
from bayesmdp.native.store import Store, numba_settings

_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "pymc", "pytensor")
_MOST_MODELS, _MOST_KEYS = 200, 2000

_loaded: dict[str, machine_code.Functions] = {}
_shortcuts: dict[str, bytes] = {}
_one_at_a_time = threading.RLock()


class CompiledModel(NamedTuple):
    """The C functions that compiling.py describes, with the `arrays` that they take and the model's `coords`."""

    functions: machine_code.Functions
    signature: Signature
    arrays: list[np.ndarray[Any, Any]]
    coords: Mapping[str, Any]


def compiled_model(recipe: Recipe) -> CompiledModel:
    with _one_at_a_time:
        tools = _versions(), machine_code.processor(), numba_settings(), pytensor_settings()
        key = _whole_key(recipe, tools)
        if key and (stored := _shortcuts.get(key) or _store(".key", _MOST_KEYS).load(key)):
            graph_key, signature = pickle.loads(stored)
            if functions := _load(graph_key):
                return CompiledModel(functions, signature, _arrays(signature, recipe), recipe.coords)
        with double_precision():
            compiled, graph_key = _by_graph(recipe, tools)
        if key and graph_key and _says_all(recipe, compiled):
            _shortcuts[key] = pickle.dumps((graph_key, compiled.signature))
            _store(".key", _MOST_KEYS).save(key, _shortcuts[key])
        return compiled


def _whole_key(recipe: Recipe, tools: object) -> str | None:
    if recipe.key is None or (source := package_digest()) is None:
        return None
    types = [(name, np.asarray(values).dtype.str, np.ndim(values)) for name, values in recipe.data.items()]
    return repr((recipe.key, types, list(recipe.coords), source, tools))


def _by_graph(recipe: Recipe, tools: object) -> tuple[CompiledModel, str | None]:
    from bayesmdp.native import compiling
    from bayesmdp.native.fingerprint import fingerprint
    from bayesmdp.native.model_graph import graph_of

    model = recipe.build()
    graph = graph_of(model)
    identity = (
        fingerprint([*graph.data, *graph.free], [graph.log_density, *graph.reported, *graph.start]),
        module_digest(compiling.__file__),
    )
    key = repr((identity, len(graph.data), model.check_bounds, tools)) if all(identity) else None
    if not (functions := key and _load(key)):
        with announced("Compiling the model"), model:
            code, owners = compiling.compile_graph(graph)
        # A first run goes through the stored form too, so that it gives the same draws as later ones.
        functions = machine_code.load(code, owners)
        if key and code.is_portable:
            _loaded[key] = functions
            _store(".model", _MOST_MODELS).save(key, pickle.dumps(code))
    return CompiledModel(functions, graph.signature, graph.arrays, {**model.coords, **recipe.coords}), key


def _load(graph_key: str) -> machine_code.Functions | None:
    if graph_key not in _loaded and (stored := _store(".model", _MOST_MODELS).load(graph_key)):
        _loaded[graph_key] = machine_code.load(pickle.loads(stored))
    return _loaded.get(graph_key)


def _arrays(signature: Signature, recipe: Recipe) -> list[np.ndarray[Any, Any]]:
    return [
        np.array(recipe.data[name] if name in recipe.data else len(recipe.coords[name]), dtype)
        for name, dtype in signature.inputs
    ]


def _says_all(recipe: Recipe, compiled: CompiledModel) -> bool:
    """Whether `build` added no data or labels of its own."""
    inputs, _, outputs = compiled.signature
    labelled = {dim for output in outputs.values() for dim in output.dims if dim in compiled.coords}
    return labelled <= set(recipe.coords) and {name for name, _ in inputs} <= {*recipe.data, *recipe.coords}


def _store(suffix: str, most: int) -> Store:
    return Store(Path(os.environ.get("BAYESMDP_CACHE") or user_cache_path("bayesmdp")), suffix, most)


@cache
def _versions() -> list[str]:
    return [sys.version, *map(version, _LIBRARIES)]
