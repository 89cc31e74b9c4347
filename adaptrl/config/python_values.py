"""Python's values as the plain data that settings are made of."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from adaptrl.core.errors import UserError


def plain(key: str, value: Any) -> Any:
    """A value as a YAML file would give it. `key` is the setting, for the error."""
    if isinstance(value, np.floating):
        return float(str(value))  # so that float32(0.1) is 0.1
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # of an enum, its value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return plain(key, value[()])
    if isinstance(value, list | tuple | range | np.ndarray):
        return [plain(key, item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {str(name): plain(f"{key}.{name}", item) for name, item in value.items()}
    raise UserError(
        f"{key} cannot be {value!r:.60}, since a run stores its settings as text; give a number, "
        "text, a path, True, False, None, a list, or a dict whose keys are text"
    )


def without_interpolation(value: Any) -> Any:
    """Plain data with each `${` escaped, so that its text stays as it is."""
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    if isinstance(value, list):
        return [without_interpolation(item) for item in value]
    if isinstance(value, dict):
        return {name: without_interpolation(item) for name, item in value.items()}
    return value
