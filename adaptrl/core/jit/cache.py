"""Compiling a function for one set of argument types, and the cache of the machine code."""

import contextlib
import pickle
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import caching, compiler_lock, registry, serialize

from adaptrl.core.jit import LEAN
from adaptrl.core.jit.pipelines import Outermost
from adaptrl.core.sources import digest, source_digest

CACHE_FILES = 400
# A long-lived process may hold older modules than the disk does, so both go into a cache key.
SOURCE_AT_IMPORT = source_digest()

_compiled: dict[Any, Any] = {}  # or the error, so that every further seed fails at once


def specialise(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    fingerprint: str,
    announce: Callable[[], None] = lambda: None,
) -> Callable[..., Any]:
    """Machine code for `function` on arguments typed like `args`, from the cache if it is there.

    `fingerprint` must cover all the source that the call reaches. With it, each combination gets
    a cache file of its own: Numba alone would run stale code after an edit to a callee, and two
    processes that add to one cache file at once can corrupt it. So does each type of CPU, as the
    nodes of a cluster share the cache.
    """
    if numba.config.DISABLE_JIT:
        return function
    signature = tuple(map(numba.typeof, args))
    key = function, signature, fingerprint
    if key not in _compiled:
        with compiler_lock.global_compiler_lock:
            try:
                if key not in _compiled:
                    _compiled[key] = _compile(function, signature, fingerprint, announce)
            except Exception as error:
                _compiled[key] = error
    if isinstance(_compiled[key], Exception):
        raise _compiled[key]
    # The entry point skips the dispatcher's costly look at every argument's type.
    entry_point: Callable[..., Any] = _compiled[key].overloads[signature].entry_point
    return entry_point


def _compile(
    function: Callable[..., Any], signature: Any, fingerprint: str, announce: Callable[[], None]
) -> Any:
    target = _, cpu, _ = registry.cpu_target.target_context.codegen().magic_tuple()
    options = numba.config.BOUNDSCHECK, int(numba.config.OPT), numba.config.LOOP_VECTORIZE
    key = repr((SOURCE_AT_IMPORT, fingerprint, signature, target, options))
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{cpu}_{digest(key)[:20]}"
    dispatcher = numba.njit(copy, nogil=True, pipeline_class=Outermost, **LEAN)
    try:
        dispatcher._cache = _Cache(copy, announce)
    except RuntimeError:  # no folder is writable: compile every time
        announce()
    dispatcher.compile(signature)
    return dispatcher


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores machine code with a checksum, since damaged code would crash, or worse, run."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(result))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, data = stored
        is_whole = zlib.crc32(data) == checksum
        return super().rebuild(context, pickle.loads(data)) if is_whole else None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, in which a file that cannot be read or written only costs a compilation."""

    _impl_class = _Checksummed

    def __init__(self, function: Callable[..., Any], announce: Callable[[], None]) -> None:
        super().__init__(function)
        self.announce = announce

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling fails in every way on damaged bytes
            if result := super().load_overload(signature, context):
                return result
        self.announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a class that cannot be pickled
            self.flush()  # the index may be damaged
            super().save_overload(signature, result)
            # Every edit leaves files behind: keep the newest, and all of the last day.
            files = sorted((p.stat().st_mtime, p) for p in Path(self.cache_path).glob("*.nb[ci]"))
            for written, path in files[:-CACHE_FILES]:
                if written < time.time() - 86_400:
                    path.unlink()
