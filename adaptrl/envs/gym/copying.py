"""Copying the state of one instance of a Gymnasium env into another.

`copy.deepcopy` does not serve: it fails on a lock or a simulator's handle, makes some envs anew
from their arguments, and parts a NumPy view from its array.
"""

import contextlib
import inspect
import io
import pickle
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from adaptrl.envs.gym.owners import is_library


class Snapshot:
    """The attributes of `source` and its wrappers, ready to be put into `target` again and again.

    It refers to the memory of `source`, so it holds only until that plays on.
    """

    def __init__(self, source: Any, target: Any) -> None:
        self.left_out: list[str] = []  # what cannot be copied, and stays the target's own
        self._shared: list[Any] = []
        self._pairs = {id(one): (one, other) for one, other in layers(source, target)}
        self._own: dict[int, set[str]] = {}
        try:
            self._dump()
        except Exception:  # pickling runs anyone's code
            self._leave_out_what_fails()
            self._dump()

    def _dump(self) -> None:
        self._buffers: list[pickle.PickleBuffer] = []
        self._data = self._pickled(
            [
                {
                    name: part
                    for name, part in vars(one).items()
                    if name not in self._own.get(key, ())
                }
                for key, (one, _) in self._pairs.items()
            ],
            self._buffers,
        )

    def _pickled(self, value: Any, buffers: list[pickle.PickleBuffer]) -> bytes:
        _Pickler(file := io.BytesIO(), self, buffers).dump(value)
        return file.getvalue()

    def _leave_out_what_fails(self) -> None:
        """An object of the user's own that holds such a thing is copied but for that."""
        waiting = [*self._pairs.values()]
        for one, other in waiting:
            for name, part in vars(one).items():
                with contextlib.suppress(Exception):
                    self._pickled(part, [])
                    continue
                theirs = vars(other).get(name)
                if _is_twin(part, theirs) and not (is_library(type(part)) or _is_resource(part)):
                    self._pairs[id(part)] = part, theirs
                    waiting.append((part, theirs))
                else:
                    self._own.setdefault(id(one), set()).add(name)
                    self.left_out.append(name)

    def stand_in(self, value: Any) -> int | None:
        """The number of the object that the copy gets in place of this one, if it is not copied."""
        if id(value) in self._pairs:
            self._shared.append(self._pairs[id(value)][1])
        elif _is_resource(value) or (isinstance(value, FunctionType) and value.__closure__):
            raise pickle.PicklingError
        elif isinstance(value, type | FunctionType | ModuleType | EnvSpec | np.memmap):
            self._shared.append(value)
        else:
            return None
        return len(self._shared) - 1

    def restore(self) -> None:
        copies = (bytes(b) if memoryview(b).readonly else bytearray(b.raw()) for b in self._buffers)
        states = _Unpickler(io.BytesIO(self._data), self._shared, copies).load()
        for (key, (_, target)), state in zip(self._pairs.items(), states, strict=True):
            own = {
                name: part for name, part in vars(target).items() if name in self._own.get(key, ())
            }
            vars(target).clear()
            vars(target).update(state | own)


def layers(source: Any, target: Any, above: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Two envs, then each wrapper or env within the one, with its counterpart in the other."""
    yield source, target
    above = *above, source
    for name, part in vars(source).items():
        is_new = isinstance(part, gymnasium.Env) and not any(part is layer for layer in above)
        if is_new and _is_twin(part, vars(target).get(name)):
            yield from layers(part, vars(target)[name], above)


def _is_twin(one: Any, other: Any) -> bool:
    return type(one) is type(other) and one is not other and hasattr(one, "__dict__")


def _is_resource(value: Any) -> bool:
    """A copy of it would release what the original still needs, or lose its state."""
    return hasattr(type(value), "__del__") or isinstance(value, gymnasium.utils.EzPickle)


def _shared(number: int) -> Any:
    """A name for the pickle to hold. `_Unpickler` puts its own list in this function's place."""


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, snapshot: Snapshot, buffers: list[Any]) -> None:
        super().__init__(file, 5, buffer_callback=buffers.append)
        self.snapshot = snapshot

    def reducer_override(self, value: Any) -> Any:
        if value is _shared:
            return NotImplemented
        if (number := self.snapshot.stand_in(value)) is not None:
            return _shared, (number,)
        base = value.base if type(value) is np.ndarray else None
        if type(base) is np.ndarray and base.flags.forc and not base.dtype.hasobject:
            offset = value.ctypes.data - base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[Any], buffers: Iterator[Any]) -> None:
        super().__init__(file, buffers=buffers)
        self.shared = shared

    def find_class(self, module: str, name: str) -> Any:
        is_ours = (module, name) == (__name__, _shared.__name__)
        return self.shared.__getitem__ if is_ours else super().find_class(module, name)


def wrappers(env: Any) -> Iterator[Any]:
    """An env from its outermost wrapper inwards."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from wrappers(env.env)


class OuterNumbers:
    """The numbers that an env's classes and their modules hold now. All instances share those."""

    def __init__(self, env: Any) -> None:
        kinds = {kind for layer in wrappers(env) for kind in type(layer).__mro__}
        self._classes = [(kind, _numbers(vars(kind))) for kind in kinds if not is_library(kind)]
        methods = (m for kind, _ in self._classes for m in vars(kind).values())
        modules = {id(m.__globals__): m.__globals__ for m in methods if inspect.isfunction(m)}
        self._modules = [(names, _numbers(names)) for names in modules.values()]

    def put_back(self) -> None:
        for kind, numbers in self._classes:
            for name in (name for name in numbers if vars(kind).get(name) is not numbers[name]):
                setattr(kind, name, numbers[name])
        for names, numbers in self._modules:
            names.update(numbers)


def _numbers(names: Any) -> dict[str, Any]:
    return {name: x for name, x in [*names.items()] if isinstance(x, int | float | np.number)}
