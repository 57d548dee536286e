"""Numba functions as object code, which another process can load without the code that made them.

Numba's own stored form would import every module that a function came from, and so PyTensor.
"""

import ctypes
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from bayesmdp.native.linking import ENVIRONMENT_PREFIX

_ADDRESS_PREFIX = "numba.dynamic.globals"


class ObjectCode(NamedTuple):
    """C functions, and all that they call.

    Attributes:
        environments: The pickled Python objects that parts of the code use, as those that look up LAPACK do.
        is_portable: False if the code holds an address in this process, such as that of a large constant.
    """

    names: list[str]
    code: bytes
    environments: dict[str, bytes]
    is_portable: bool


class Functions(NamedTuple):
    """The address of each C function. They last for as long as `owners` does."""

    addresses: dict[str, int]
    owners: Any


@global_compiler_lock
def processor() -> tuple[str, str, str]:
    """The platform, processor and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


@global_compiler_lock
def object_code(functions: Mapping[str, Any]) -> ObjectCode:
    """The C entries of these compiled `numba.njit` functions, under their new names."""
    library = cpu_target.target_context.codegen().create_library("model")
    module = library._final_module
    for name, function in functions.items():
        (result,) = function.overloads.values()
        part = result.library._get_module_for_linking().clone()
        entry = part.get_function(result.fndesc.llvm_cfunc_wrapper_name)
        entry.name, entry.linkage = name, "external"
        module.link_in(part)
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name.startswith((ENVIRONMENT_PREFIX, _ADDRESS_PREFIX)):
            symbol.linkage = "linkonce_any"  # It goes if it is unused, and is otherwise left as it is.
        elif not (symbol.is_declaration or symbol.name in functions or symbol.name.startswith("llvm.")):
            symbol.linkage = "internal"
    library._optimize_final_module()
    left = [symbol.name for symbol in module.global_variables]
    environments = {
        name: dumps(getattr(lookup_environment(name), "consts", []))
        for name in left
        if name.startswith(ENVIRONMENT_PREFIX)
    }
    is_portable = not any(name.startswith(_ADDRESS_PREFIX) for name in left)
    return ObjectCode(list(functions), _target_machine().emit_object(module), environments, is_portable)


@global_compiler_lock
def load(code: ObjectCode, owners: Any = None) -> Functions:
    """Each model gets an engine of its own, since all give their functions the same names."""
    rtsys.initialize(cpu_target.target_context)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.code))
    engine.finalize_object()
    environments = {name: Environment({}) for name in code.environments}
    for name, environment in environments.items():
        environment.consts[:] = pickle.loads(code.environments[name])
        ctypes.c_void_p.from_address(engine.get_global_value_address(name)).value = id(environment)
    return Functions(
        {name: engine.get_function_address(name) for name in code.names}, (engine, environments, owners)
    )


def _target_machine() -> Any:
    triple, cpu, features = processor()
    relocation = "static" if triple.startswith("x86") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, int(numba.config.OPT), relocation, "jitdefault", jit=True
    )
