"""Pickles of a user's whole agent or env. Opening one can run code, so that needs consent.

Stored pickles name the functions in this file, so those must keep their names.
"""

import importlib
import io
import marshal
import pickle
import sys
from types import CodeType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.utils import EzPickle

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.runs.arrays import PICKLE_SUFFIX

AGENT_PICKLE = f"agent{PICKLE_SUFFIX}"  # its key in a file of arrays
ADVICE = "return all that it learns from state_dict(), and take it back in load_state_dict(state)"


def pickled(value: Any) -> Array:
    """An object as an array of bytes. Its classes are only named, if they can be imported."""
    file = io.BytesIO()
    if torch := sys.modules.get("torch"):  # a plain pickle would part tensors that share memory
        pickling = SimpleNamespace(__name__="pickle", Pickler=_WholePickler)
        torch.save(value, file, pickle_module=pickling, pickle_protocol=pickle.HIGHEST_PROTOCOL)
    else:
        _WholePickler(file).dump(value)
    return np.frombuffer(file.getbuffer(), np.uint8)


def has_own_state_dict(agent: Any) -> bool:
    """Whether an agent has a `state_dict` other than PyTorch's, which holds only its weights."""
    method = getattr(agent, "state_dict", None)
    return method is not None and not str(method.__module__).startswith("torch.")


def unpickled(data: Array) -> Any:
    """The object that `pickled` has turned into an array of bytes."""
    if data[:2].tobytes() == b"PK":  # PyTorch writes a zip file
        return importlib.import_module("torch").load(io.BytesIO(data.data), weights_only=False)
    return pickle.loads(data.data)


class _WholePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that keeps what Gymnasium, NumPy and PyTorch would leave out.

    A reduction of six items is (maker, its arguments, state, None, None, setter of the state).
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, EzPickle):  # it would be made anew from its arguments
            return object.__new__, (type(value),), vars(value), None, None, _set_attributes
        if isinstance(value, CodeType):  # of a lambda, or of a class within a function
            return reduced_code(value)
        torch = sys.modules.get("torch")
        if type(value) is np.ndarray and type(value.base) is np.ndarray:
            base = value.base  # a view would be parted from its array
            if base.flags.forc and not base.dtype.hasobject and value.size:
                offset = value.ctypes.data - base.ctypes.data
                return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        elif torch and isinstance(value, torch.nn.Parameter):  # it would lose its gradient
            return *value.__reduce_ex__(self.proto), value.grad, None, None, _set_gradient
        return super().reducer_override(value)


def reduced_code(code: CodeType) -> tuple[Any, ...]:
    """How to pickle a function's code, so that only this version of Python opens it."""
    return _code, (sys.version_info[:2], marshal.dumps(code))


def _code(version: tuple[int, int], data: bytes) -> Any:
    if version != sys.version_info[:2]:  # it would crash
        raise UserError("the pickle holds a lambda, so it needs Python {}.{}".format(*version))
    return marshal.loads(data)


def _set_attributes(env: Any, attributes: dict[str, Any]) -> None:
    vars(env).update(attributes)


def _set_gradient(parameter: Any, gradient: Any) -> None:
    parameter.grad = gradient
