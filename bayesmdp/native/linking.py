"""Optimises code and turns it into machine code once, where Numba would do so again at every level of calls.

Numba finishes each function by itself, though only a copy inside its caller ever runs. That is a third of all the
time spent on compiling.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"


@contextmanager
def finishing_lazily() -> Iterator[None]:
    """What is compiled in this context is finished only if its own machine code is asked for."""
    with global_compiler_lock:
        codegen = cpu_target.target_context.codegen()
        before, codegen._library_class = codegen._library_class, _LazyLibrary
        try:
            yield
        finally:
            codegen._library_class = before


class LazyCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        with finishing_lazily():
            return super().compile_extra(function)


class _LazyLibrary(JITCodeLibrary):
    _is_unfinished = False

    def finalize(self) -> None:
        self._raise_if_finalized()
        own = [symbol.name for symbol in self._final_module.global_variables]
        for library in dict.fromkeys(self._linking_libraries):
            self._reload_init.update(library._reload_init)
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalize_dynamic_globals()
        self._finalized = self._is_unfinished = True
        # Numba next writes to the function's pointer to its Python objects, which callers' copies share.
        # It must be in place before any of them, or each would have a pointer of its own.
        if any(function.name.startswith("_ZN7cpython") for function in self._final_module.functions):
            self._finish()
        else:
            pointers = [name for name in own if name.startswith(ENVIRONMENT_PREFIX)]
            self.codegen._add_module(
                llvm.parse_assembly("\n".join(f'@"{p}" = common global ptr null' for p in pointers))
            )
            self.codegen._engine.finalize_object()

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if self._is_unfinished and any(function.name == name for function in self._final_module.functions):
            self._finish()
        return super().get_pointer_to_function(name)

    def serialize_using_object_code(self) -> Any:
        self._ensure_finalized()
        self._finish()
        return super().serialize_using_object_code()

    def _finish(self) -> None:
        if self._is_unfinished:
            self._is_unfinished, self._shared_module = False, None
            self._optimize_final_module()
            self._finalize_final_module()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self.codegen._function_pass_manager()
                passes.run(function, builder)
