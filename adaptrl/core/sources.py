"""The revisions and the digest of the built-in code, read as text, since importing loads Numba."""

import functools
import hashlib
import re
from pathlib import Path

from adaptrl.core import PACKAGE

LOOP = "core.loop"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def source_digest() -> str:
    """A digest of the built-in source that can reach compiled code, as it is on the disk now."""
    layers = (sorted((PACKAGE / layer).rglob("[!.]*.py")) for layer in ("core", "envs", "agents"))
    return digest(repr([path.read_text(encoding="utf-8") for paths in layers for path in paths]))


def module_file(module: str) -> Path | None:
    """The file of a module such as `agents.cmac`. Any text is safe to ask for."""
    if not re.fullmatch(r"(core|envs|agents)\.[a-z][a-z0-9_]{0,99}", module):
        return None
    path = PACKAGE / f"{module.replace('.', '/')}.py"
    return path if path.is_file() else None


@functools.cache
def revision(module: str) -> int:
    """The number in a module's line `REVISION = n`, or 1. It rises only when results change."""
    path = module_file(module)
    declared = path and re.search(r"^REVISION\b.*?= *(\d+)", path.read_text("utf-8"), re.MULTILINE)
    return int(declared[1]) if declared else 1
