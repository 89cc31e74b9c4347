"""The source of functions and classes that are in memory, as far as Python can give it."""

import ast
import contextlib
import enum
import functools
import inspect
import linecache
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

STATEMENTS = ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef
PYTHONS_NAMES = r"_\w+_|_abc_impl"  # of the attributes that Python itself gives to a class


class Definition(NamedTuple):
    """The source of one function."""

    text: str  # valid Python: its own statement, or that of the class around it
    lines: dict[int, str]  # that statement as it stands in its file or cell, by line number


def source_text(classes: Sequence[type], functions: Sequence[FunctionType]) -> str:
    """The source of some classes and functions as one text, to be read and hashed but never run."""
    texts = [definition(function).text for function in functions]
    texts += [_outline(cls) for cls in classes if not _has_statement(cls)]
    distinct = dict.fromkeys(text for text in texts if text)
    return "\n\n\n".join(distinct) + "\n"


def definition(function: FunctionType) -> Definition:
    """A function's source. Where that is unknown or has changed since, its name stands for it."""
    code = function.__code__
    home = str(function.__globals__.get("__name__"))
    if code.co_qualname.startswith("__create_fn__.") or home.startswith("namedtuple_"):
        return Definition("", {})  # Python has made it from a dataclass's or a named tuple's fields
    source = _first_read(code, id(code))  # equal code may have other defaults or decorators
    if source.lines:
        return source
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return Definition(f"{source.text}.with_defaults({', '.join(map(_spelled, defaults))})", {})


@functools.cache
def _first_read(code: CodeType, identity: int) -> Definition:
    """A function's source as first read, since a file may be edited while its old code lives on."""
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename)
    file_text = "".join(lines)
    stand_in = f"without_source({code.co_qualname!r})"
    with contextlib.suppress(SyntaxError, ValueError):
        if nodes := _nodes(code, file_text):
            numbers = range(_first_line(nodes[0]), (nodes[0].end_lineno or 0) + 1)
            statement = {number: lines[number - 1] for number in numbers}
            texts = [_as_written(node, "".join(statement.values())) for node in nodes]
            if Path(code.co_filename).is_file() and code not in _code_objects(file_text):
                texts.append(stand_in)  # the file has changed since it was imported
            return Definition("\n".join(texts), statement)
    return Definition(stand_in, {})


def _nodes(code: CodeType, text: str) -> list[Any]:
    """The outermost class around a function, or else the functions that begin on its line."""
    line = code.co_firstlineno
    nodes = _parsed(text)
    for node in nodes:
        if isinstance(node, ast.ClassDef) and node.lineno <= line <= (node.end_lineno or 0):
            return [node]
    return [node for node in nodes if _first_line(node) == line]


@functools.lru_cache(16)
def _parsed(text: str) -> list[Any]:
    """The classes and functions of a text, the outer ones first."""
    kinds = (*STATEMENTS, ast.Lambda)
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]


@functools.lru_cache(16)
def _code_objects(text: str) -> set[CodeType]:
    """The code of a text, and that of every class and function in it."""
    return set(_with_inner(compile(text, "<file>", "exec", dont_inherit=True)))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def _as_written(node: ast.AST, lines: str) -> str:
    """A statement with its comments, if its lines can stand alone."""
    if isinstance(node, STATEMENTS):
        text = textwrap.dedent(lines).rstrip()
        with contextlib.suppress(SyntaxError):
            ast.parse(text)
            return text
    return ast.unparse(node)


def _has_statement(cls: type) -> bool:
    """Whether a method leads to a class's source. Python knows no other way to it in a cell."""
    methods = (member for member in vars(cls).values() if inspect.isfunction(member))
    return any(
        method.__code__.co_qualname == f"{cls.__qualname__}.{method.__name__}"
        and definition(method).lines
        for method in methods
    )


def _outline(cls: type) -> str:
    """A class statement with the bases, fields and attributes of a class."""
    attributes = dict.fromkeys(inspect.get_annotations(cls), ...) | vars(cls)
    body = [
        f"    {name} = {_spelled(value)}"
        for name, value in attributes.items()
        if name.isidentifier() and not re.fullmatch(PYTHONS_NAMES, name)
    ]
    bases = ", ".join(map(_spelled, cls.__bases__))
    return "\n".join([f"class {_spelled(cls)}({bases}):", *(body or ["    pass"])])


def _spelled(value: Any) -> str:
    """Plain data as Python writes it, a class or a function by its name, and else `...`."""
    if isinstance(value, type | FunctionType):
        return value.__name__ if value.__name__.isidentifier() else "..."
    if isinstance(value, enum.Enum):
        return _spelled(value.value)
    if isinstance(value, set | frozenset):  # whose order differs between processes
        return f"set([{', '.join(sorted(map(_spelled, value)))}])"
    with contextlib.suppress(ValueError, SyntaxError):
        text = repr(value)
        ast.literal_eval(text)
        return text
    return "..."
