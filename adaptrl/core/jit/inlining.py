"""A compiler for functions that are only ever inlined.

Numba optimises each function and turns it into machine code, and then does both again for each of
its callers. Here that is left to the outermost one.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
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


class InlineOnly(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
