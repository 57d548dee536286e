"""A hash of a PyTensor graph that says all about what it computes, and is the same in every process.

PyTensor's own keys come only after its rewrites, which take seconds, and take anyone's operation at its word.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from hashlib import sha256
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from pytensor.graph import Constant, Variable
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.graph.op import HasMultipleInnerGraph
from pytensor.graph.traversal import toposort

from bayesmdp.native.sources import function_identity, is_named

# Code that the libraries' versions stand for.
_LIBRARIES = ("builtins", "numpy", "scipy", "pymc", "pytensor")
# What operations with an inner graph derive from their other attributes, once they are used.
_DERIVED = ("_fn", "_lop_op_cache", "_rop_op_cache", "_inner_shape_template", "_inner_shape_frozen", "_hash")


class _UnknownCodeError(Exception):
    pass


def fingerprint(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str | None:
    """None if the graph holds code that could change unnoticed, such as a user's own `Op`."""
    try:
        return _graph(inputs, outputs)
    except _UnknownCodeError, RecursionError:
        return None


def _graph(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    """Each variable's hash covers all that it is computed from, so the order of the walk does not matter."""
    hashes = {variable: _hashed(at, _kind(variable)) for at, variable in enumerate(inputs)}

    def known(variable: Variable) -> str:
        if variable not in hashes:
            if not isinstance(variable, Constant):
                raise _UnknownCodeError
            hashes[variable] = _hashed(_kind(variable), _described(variable.data))
        return hashes[variable]

    for node in toposort(outputs, blockers=inputs):
        call = _hashed(_described(node.op), [known(variable) for variable in node.inputs])
        hashes |= {out: _hashed(call, at, _kind(out)) for at, out in enumerate(node.outputs)}
    return _hashed([known(variable) for variable in [*inputs, *outputs]])


def _kind(variable: Variable) -> object:
    """Rewrites believe tags such as `lower_triangular`."""
    return _described(variable.type), sorted(name for name, tag in vars(variable.tag).items() if tag is True)


def _described(thing: Any) -> object:
    match thing:
        case None | bool() | int() | float() | complex() | str() | bytes() | slice() | range() | np.dtype():
            return repr(thing)
        case np.ndarray() | np.generic() if not thing.dtype.hasobject:
            return thing.dtype.str, thing.shape, sha256(thing.tobytes()).hexdigest()
        case tuple() | list():
            return [_described(part) for part in thing]
        case set() | frozenset():
            return sorted(repr(_described(part)) for part in thing)
        case Mapping():
            return sorted(repr(_described(item)) for item in thing.items())
        case Enum():
            return _code(type(thing)), thing.name
        case np.ufunc() if getattr(np, thing.__name__, None) is thing:
            return repr(thing)
        case Dispatcher():
            return _code(thing.py_func)
        case type() | FunctionType() | BuiltinFunctionType():
            return _code(thing)
        case AbstractFunctionGraph():
            return _graph(thing.inputs, thing.outputs)
    return _code(type(thing)), _described(_attributes(thing))


def _attributes(thing: Any) -> dict[str, Any]:
    """PyTensor itself takes objects with equal `__props__` to be the same."""
    if isinstance(thing, HasMultipleInnerGraph):
        # A scalar loop repeats its graph's ends as `inputs` and `outputs`.
        return {k: v for k, v in vars(thing).items() if k not in (*_DERIVED, "inputs", "outputs")}
    if hasattr(thing, "__props__"):
        return {name: getattr(thing, name) for name in thing.__props__}
    if isinstance(thing, Variable) or not type(thing).__module__.startswith("pytensor."):
        raise _UnknownCodeError
    return vars(thing)


def _code(code: Any) -> object:
    if is_named(code) and code.__module__.partition(".")[0] in _LIBRARIES:
        return code.__module__, code.__qualname__
    if identity := function_identity(code):
        return identity
    raise _UnknownCodeError


def _hashed(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()
