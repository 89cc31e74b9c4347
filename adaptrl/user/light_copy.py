"""The copy of a user's agent that tests play, so that they leave no mark on the original.

`copy.deepcopy` would copy a whole replay buffer for each round, and would leave a lambda's `self`
with the original.
"""

import contextlib
import copy
import io
import pickle
import sys
import weakref
from collections import defaultdict, deque
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

T = TypeVar("T")

MANY_ITEMS = 1000  # a container with more shares its items with the copy
MANY_BYTES = 2**20  # an array with more is shared with the copy


def light_copy(value: T) -> T:
    """A deep copy that shares large arrays, the items of large containers, and open files."""
    file = io.BytesIO()
    copier = _Copier(file)
    copier.dump(value)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return copier.shared[number]

    return cast(T, Unpickler(io.BytesIO(file.getvalue())).load())


def copy_or_itself(value: T) -> T:
    """A `light_copy` of a value, or the value itself if it cannot be copied."""
    with contextlib.suppress(Exception):  # copying runs anyone's code
        return light_copy(value)
    return value


class _Shared(NamedTuple):
    """Marks something that the copy is to get as it is."""

    value: Any


class _Copier(pickle.Pickler):
    """Writes a pickle that refers by number to the `shared` objects, instead of holding them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: list[Any] = []
        self._array_types = np.ndarray, getattr(sys.modules.get("torch"), "Tensor", np.ndarray)

    def persistent_id(self, part: Any) -> int | None:
        if type(part) is _Shared:
            self.shared.append(part.value)
        elif type(part) in (list, dict, set) and len(part) > MANY_ITEMS:
            self.shared.append(part.copy())
        elif self._is_shared(part):
            self.shared.append(part)
        else:
            return None
        return len(self.shared) - 1

    def _is_shared(self, part: Any) -> bool:
        if isinstance(part, self._array_types):
            return bool(part.nbytes > MANY_BYTES)
        if isinstance(part, FunctionType):
            return "<locals>" not in part.__qualname__
        return isinstance(part, type | CodeType | ModuleType | weakref.ref | io.IOBase)

    def reducer_override(self, part: Any) -> Any:
        """Copy closures, and make shallow copies of large containers.

        A reduction of six items is (maker, its arguments, state, None, None, setter of the state).
        """
        if isinstance(part, FunctionType):
            return _function, (_Shared(part), part.__defaults__, part.__closure__)
        if isinstance(part, CellType):
            with contextlib.suppress(ValueError):  # its variable has no value yet
                return CellType, (), [part.cell_contents], None, None, _fill_cell
            return CellType, ()
        if isinstance(part, defaultdict) and len(part) > MANY_ITEMS:  # reading one may change it
            return copy.copy, (_Shared(part),), [part.default_factory], None, None, _set_factory
        if isinstance(part, list | dict | set | deque) and len(part) > MANY_ITEMS:
            return copy.copy, (_Shared(part),)
        return NotImplemented


def _function(original: FunctionType, defaults: Any, closure: Any) -> FunctionType:
    function = FunctionType(original.__code__, original.__globals__, None, defaults, closure)
    function.__kwdefaults__ = original.__kwdefaults__
    function.__dict__ = original.__dict__
    return function


def _fill_cell(cell: CellType, contents: list[Any]) -> None:
    cell.cell_contents = contents[0]


def _set_factory(table: defaultdict[Any, Any], factory: list[Any]) -> None:
    table.default_factory = factory[0]
