"""A Numba C function as object code, which another process can load without the code that made it.

Each model is loaded into an engine of its own. In Numba's shared one, functions from different processes could
have the same name, and a call would reach whichever was loaded first.
"""

from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

# Numba's names for globals that hold an address in the compiling process.
_ADDRESSES = ("numba.dynamic.globals", "_ZN08NumbaEnv")


def processor() -> tuple[str, str, str]:
    """The platform, processor and features that Numba compiles for."""
    with global_compiler_lock:
        return cpu_target.target_context.codegen().magic_tuple()


@global_compiler_lock
def object_code(function: Any, name: str) -> bytes | None:
    """A `numba.cfunc`, and all that it calls, under one public `name`. None if it works in this process only."""
    module = llvm.parse_assembly(function.inspect_llvm())
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == function.native_name:
            symbol.name = name
        elif not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
    machine = _target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    if any(symbol.name.startswith(_ADDRESSES) for symbol in module.global_variables):
        return None
    return machine.emit_object(module)


@global_compiler_lock
def load(objects: Mapping[str, bytes]) -> tuple[dict[str, int], Any]:
    """The address of each named function, and the engine that must live for as long as they are used."""
    rtsys.initialize(cpu_target.target_context)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    for code in objects.values():
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return {name: engine.get_function_address(name) for name in objects}, engine


def _target_machine() -> Any:
    triple, cpu, features = processor()
    relocation = "static" if triple.startswith("x86") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, int(numba.config.OPT), relocation, "jitdefault", jit=True
    )
