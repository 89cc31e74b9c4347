"""Reading the plain agents and users' envs that were stored before adaptrl pickled them.

Such a file has `state.layout`, the nesting of some data as JSON, and in `state.pool.N` all its
arrays of one type, end to end. For an env the names begin with `env:`, and the data is the
attributes that learning had changed.
"""

import importlib
import json
import math
import random
import zlib
from collections import deque, namedtuple
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.sources import without_layout
from adaptrl.user.program import Program


def unpack(arrays: Mapping[str, Array], prefix: str = "") -> dict[str, Any]:
    """The data in an old file's arrays, by name."""
    taken: dict[int, int] = {}  # how many items of each pool
    tuple_classes: dict[str, Any] = {}

    def take(pool: int, *shape: int) -> Array:
        start = taken.get(pool, 0)
        taken[pool] = start + math.prod(shape)
        return arrays[f"{prefix}state.pool.{pool}"][start : taken[pool]].reshape(shape).copy()

    def build(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        label, *parts = node
        kind, *details = label.split()
        match kind:
            case "dict":
                return {build(key): build(value) for key, value in parts}
            case "array":
                return take(*parts)
            case "scalar":
                return take(*parts)[()]
            case "tensor":
                dtype, shape, requires_grad, *place = parts
                return _tensor(take(*place), dtype, shape, requires_grad)
            case "deque":
                max_length = None if details == ["None"] else int(*details)
                return deque(map(build, parts), max_length)
            case "namedtuple":
                if label not in tuple_classes:
                    tuple_classes[label] = namedtuple(details[0], details[1:])
                return tuple_classes[label](*map(build, parts))
        container = {"list": list, "tuple": tuple, "set": set}[kind]
        return container(map(build, parts))

    layout = json.loads(arrays[f"{prefix}state.layout"].tobytes())
    return {name: build(node) for name, node in layout.items()}


def _tensor(content: Array, dtype: str, shape: list[int], requires_grad: bool) -> Any:
    torch = importlib.import_module("torch")
    tensor = torch.empty(shape, dtype=vars(torch)[dtype])
    tensor.view(-1).view(torch.uint8).numpy()[:] = content
    return tensor.requires_grad_(requires_grad)


def give_old_hash(program: Program) -> None:
    """Give an agent's modules the `hash` that it learned with, or it would not find its entries."""
    for module in program.modules.values():
        vars(module).setdefault("hash", _old_hash)


def _old_hash(value: Any) -> int:
    if isinstance(value, str | bytes | None):
        return zlib.crc32(repr(value).encode())
    if isinstance(value, tuple):
        return hash(tuple(map(_old_hash, value)))
    if isinstance(value, frozenset):
        return hash(frozenset(map(_old_hash, value)))
    return hash(value)


def has_source(stored: str, source: str) -> bool:
    """Whether an env's source is within the text of an old run, which joins several modules."""
    stored_lines = {line.strip() for line in stored.splitlines()}
    is_part = all(line.strip() in stored_lines for line in source.splitlines())
    return is_part or without_layout(stored) == without_layout(source)


def has_env(names: Container[str]) -> bool:
    """Whether a file with arrays of these names holds an env in the old form."""
    return "env:state.layout" in names


def load_env(env: Any, arrays: Mapping[str, Array]) -> None:
    """Give a new env the attributes that learning had changed."""
    _apply(env, unpack(arrays, "env:")["env"])


def _apply(owner: Any, changes: dict[str, Any]) -> None:
    """Set an object's attributes. Containers are filled in place, to keep their types and views."""
    for name, change in changes.items():
        part = vars(owner).get(name)
        if isinstance(change, dict):
            _apply(part, change)
            continue
        data = change[0]
        if isinstance(data, dict) and isinstance(part, np.random.Generator):
            part.bit_generator.state = data
        elif data is not None and isinstance(part, np.random.RandomState | random.Random):
            part.__setstate__(data)  # type: ignore[union-attr]
        elif isinstance(part, dict) and isinstance(data, dict):
            part.clear()
            part.update(data)
        elif _can_fill(part, data):
            part[...] = data
        else:
            vars(owner)[name] = data


def _can_fill(array: Any, data: Any) -> bool:
    if not (isinstance(array, np.ndarray) and isinstance(data, np.ndarray)):
        return False
    return array.shape == data.shape and array.dtype == data.dtype and array.flags.writeable
