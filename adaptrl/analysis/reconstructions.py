"""Recognising our reconstructions of Lanzi and Loiacono's mazes, which captions point out."""

import functools
from collections.abc import Mapping
from typing import Any

from adaptrl.core import CONF
from adaptrl.core.schema import canonical
from adaptrl.core.yaml_files import SafeLoader, load_yaml

NAMES = ("maze1", "maze2", "maze3", "maze4")


def is_reconstruction(env: Mapping[str, Any]) -> bool:
    """Whether an env's settings have the walls of one of those mazes, under whatever name."""
    if "obstacles" not in env:  # as in a run folder made by hand
        return env.get("name") in NAMES
    return canonical(env["obstacles"]) in _layouts()


@functools.cache
def _layouts() -> set[str]:
    files = (load_yaml(CONF / "env" / f"{name}.yaml", SafeLoader) for name in NAMES)
    return {canonical(data.get("env", data)["obstacles"]) for data in files}
