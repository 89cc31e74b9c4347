"""A lint rule: the source assigns nothing into a module that is not its own. `make lint` runs it.

Ruff's `banned-api` in pyproject.toml is the other half, against audit hooks, bytecode and frames.
"""

import ast
import sys
from pathlib import Path

# By file: what it may assign to, and why.
EXCEPTIONS = {
    "core/global_rngs.py": {
        "np.random.bit_generator.randbits": "NumPy has no way to seed an unseeded generator",
        "random.Random.seed": "nor has Python; both are put back after the block",
    },
    "user/program.py": {
        "sys.path": "a user's folder must be found; it is put back after the block",
        "sys.modules": "likewise, for the modules of a user's file",
        "sys.dont_write_bytecode": "bytecode would hide a second edit within one second",
    },
    "user/server.py": dict.fromkeys(
        ("sys.path", "sys.argv", "os.environ"), "a seed's own process takes on the command's"
    ),
    "present/pictures/video.py": {"os.environ": "its own process draws without a display"},
    "user/gym_code.py": {"gymnasium.registry": "a seed's own process registers a script's env"},
    "user/old_files.py": {"vars(module)": "an old agent needs the `hash` that it learned with"},
}
CHANGING = {"update", "setdefault", "pop", "clear", "append", "extend", "insert", "remove"}


def assignments(source):
    """Each line that changes something reached from an imported name, with that thing."""
    tree = ast.parse(source)
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    imported = {(alias.asname or alias.name).split(".")[0] for n in imports for alias in n.names}
    for node in ast.walk(tree):
        if (target := _changed(node)) is None:
            continue
        while isinstance(target, ast.Subscript):
            target = target.value
        text = ast.unparse(target)
        if text.removeprefix("vars(").rstrip(")").split(".")[0] in {*imported, "module"}:
            yield node.lineno, text


def _changed(node):
    if isinstance(node, ast.Attribute | ast.Subscript):
        return None if isinstance(node.ctx, ast.Load) else node
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Name) and node.func.id in ("setattr", "delattr"):
        return node.args[0]
    is_changing = isinstance(node.func, ast.Attribute) and node.func.attr in CHANGING
    # On a bare name it is a module's function, such as `np.append`.
    return node.func.value if is_changing and not isinstance(node.func.value, ast.Name) else None


def findings(package):
    """The assignments that are no exception, and the exceptions that are no longer needed."""
    for path in sorted(package.rglob("*.py")):
        allowed = EXCEPTIONS.get(path.relative_to(package).as_posix(), {})
        found = list(assignments(path.read_text(encoding="utf-8")))
        yield from (f"{path}:{n}: assigns into {text}" for n, text in found if text not in allowed)
        unused = allowed.keys() - {text for _, text in found}
        yield from (f"{path}: the exception for {text} is not needed" for text in unused)


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(__file__).parents[1] / "adaptrl")) or None)
