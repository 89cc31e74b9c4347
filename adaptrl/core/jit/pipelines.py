"""Numba's compiler, with the work left out that we do not need.

Numba optimises each function and turns it into machine code, and then does both again for each of
its callers. Here that is done once, for the outermost function with all that it calls.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

WRAPPER = "_ZN7cpython"  # begins the name of the function that Python calls


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, llvm_ir: Any) -> None:
        # Numba would set up its passes for each mere declaration too.
        llvm_ir.data_layout = self._codegen._data_layout
        for function in llvm_ir.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _CalleeLibrary(_Library):
    """A function's code, which is only ever linked into its callers'."""

    @property
    def codegen(self) -> Any:
        # Once it is final, Numba asks only in order to hand the machine code its Python objects.
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _OutermostLibrary(_Library):
    """The code of a function that Python calls, with that of all its callees."""

    def add_ir_module(self, llvm_ir: Any) -> None:
        # The wrapper only unpacks Python's objects, and is longer than most agents.
        for function in llvm_ir.functions:
            if function.name.startswith(WRAPPER):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(llvm_ir)

    def _optimize_final_module(self) -> None:
        # LLVM then knows every call: it inlines what is small or called once, and keeps no copy.
        # It may change a function's arguments, too. So the linkage must not be "internal", which
        # would keep the function's name for later code in this process to link to.
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name.startswith(WRAPPER)):
                function.linkage = "private"
        super()._optimize_final_module()


class Callee(compiler.Compiler):  # type: ignore[misc]
    """The compiler for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Outermost(compiler.Compiler):  # type: ignore[misc]
    """The compiler for a function that only Python calls."""

    def compile_extra(self, function: Any) -> Any:
        library = _OutermostLibrary(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)
