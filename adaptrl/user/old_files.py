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
    """The data in such a file, by name."""
    taken: dict[int, int] = {}

    def take(pool: int, *shape: int) -> Array:
        start = taken.get(pool, 0)
        taken[pool] = start + math.prod(shape)
        return arrays[f"{prefix}state.pool.{pool}"][start : taken[pool]].reshape(shape).copy()

    def build(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        (kind, *details), parts = node[0].split(), node[1:]
        match kind:
            case "dict":
                return {build(key): build(value) for key, value in parts}
            case "array":
                return take(*parts)
            case "scalar":
                return take(*parts)[()]
            case "tensor":
                return _tensor(take(*parts[3:]), *parts[:3])
            case "deque":
                return deque(map(build, parts), None if details == ["None"] else int(*details))
            case "namedtuple":
                if node[0] not in tuples:
                    tuples[node[0]] = namedtuple(details[0], details[1:])
                return tuples[node[0]](*map(build, parts))
        return {"list": list, "tuple": tuple, "set": set}[kind](map(build, parts))

    tuples: dict[str, Any] = {}
    layout = json.loads(arrays[f"{prefix}state.layout"].tobytes())
    return {name: build(node) for name, node in layout.items()}


def _tensor(content: Array, kind: str, shape: list[int], requires_grad: bool) -> Any:
    torch = importlib.import_module("torch")
    tensor = torch.empty(shape, dtype=vars(torch)[kind])
    tensor.view(-1).view(torch.uint8).numpy()[:] = content
    return tensor.requires_grad_(requires_grad)


def give_old_hash(program: Program) -> None:
    """Give an agent's modules the `hash` that it learned with, or it would not find its entries."""
    for module in program.modules.values():
        vars(module).setdefault("hash", _old_hash)


def _old_hash(value: Any) -> int:
    if isinstance(value, str | bytes | None):
        return zlib.crc32(repr(value).encode())
    if isinstance(value, tuple | frozenset):
        return hash((tuple if isinstance(value, tuple) else frozenset)(map(_old_hash, value)))
    return hash(value)


def has_source(stored: str, source: str) -> bool:
    """Whether an env's source is within the text of such a run, which joins several modules."""
    is_part = set(map(str.strip, source.splitlines())) <= set(map(str.strip, stored.splitlines()))
    return is_part or without_layout(stored) == without_layout(source)


def has_env(names: Container[str]) -> bool:
    return "env:state.layout" in names


def load_env(env: Any, arrays: Mapping[str, Array]) -> None:
    """Give a new env the attributes that learning had changed."""
    _apply(env, unpack(arrays, "env:")["env"])


def _apply(owner: Any, changes: dict[str, Any]) -> None:
    """Containers are filled in place, which keeps their kinds and the views of them."""
    for name, change in changes.items():
        part = vars(owner).get(name)
        if isinstance(change, dict):
            _apply(part, change)
        elif isinstance(data := change[0], dict) and isinstance(part, np.random.Generator):
            part.bit_generator.state = data
        elif data is not None and isinstance(part, np.random.RandomState | random.Random):
            part.__setstate__(data)  # type: ignore[union-attr]
        elif isinstance(part, dict) and isinstance(data, dict):
            part.clear()
            part.update(data)
        elif _is_alike(part, data) and part.flags.writeable:
            part[...] = data
        else:
            vars(owner)[name] = data


def _is_alike(one: Any, other: Any) -> bool:
    are_arrays = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return are_arrays and (one.shape, one.dtype) == (other.shape, other.dtype)
