"""Digests and revisions, which tell one version of some code from another.

They are read from the source text, since importing the code would load Numba.
"""

import ast
import functools
import hashlib
import re
from pathlib import Path
from typing import Any

from adaptrl.core import PACKAGE

LOOP = "core.loop"
COMPILED_LAYERS = "core", "envs", "agents", "user"


def digest(text: str) -> str:
    """The SHA-256 of a text, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()


@functools.lru_cache(256)
def without_layout(source: str) -> str:
    """Python source as a text that no comment, docstring or layout changes."""
    try:
        return repr(_syntax(ast.parse(source)))
    except SyntaxError:  # a piece of a script, such as the line that holds a lambda
        return source


def _syntax(node: Any) -> Any:
    """Like `ast.dump`, whose text differs between versions of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _syntax(value)) for name, value in sorted(ast.iter_fields(node)))
    return type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def source_digest() -> str:
    """A digest of the built-in source that can reach compiled code, as it is on the disk now."""
    paths = []
    for layer in COMPILED_LAYERS:
        paths += sorted((PACKAGE / layer).rglob("[!.]*.py"))
    return digest(repr([path.read_text(encoding="utf-8") for path in paths]))


def module_file(module: str) -> Path | None:
    """The file of a module such as `agents.cmac`, or None. Any text is safe to ask for."""
    if not re.fullmatch(r"(core|envs|agents)\.[a-z][a-z0-9_]{0,99}", module):
        return None
    path = PACKAGE / f"{module.replace('.', '/')}.py"
    return path if path.is_file() else None


@functools.cache
def revision(module: str) -> int:
    """The number in a module's line `REVISION = n`, or 1. It rises only when results change."""
    path = module_file(module)
    if path is None:
        return 1
    declared = re.search(r"^REVISION\b.*?= *(\d+)", path.read_text("utf-8"), re.MULTILINE)
    return int(declared[1]) if declared else 1
