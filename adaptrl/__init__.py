"""Reinforcement learning with function approximators that adapt their own resolution."""

from typing import TYPE_CHECKING, Any

import gymnasium

from adaptrl.core import VERSION
from adaptrl.core.paths import CONF

if TYPE_CHECKING:
    from adaptrl.api import load_agent, load_runs, train

__all__ = ["load_agent", "load_runs", "train"]
__version__ = VERSION


def _register_envs() -> None:
    """So that `gymnasium.make("adaptrl:adaptrl/Maze3-v0")` works, for every built-in env."""
    entry_point = "adaptrl.as_gymnasium:AdaptrlEnv"
    for path in sorted(CONF.glob("env/[!_.]*.yaml")):
        env_id = f"adaptrl/{path.stem.title().replace('_', '')}-v0"
        if path.stem != "gymnasium" and env_id not in gymnasium.registry:
            gymnasium.register(env_id, entry_point, kwargs={"name": path.stem})


_register_envs()


def __getattr__(name: str) -> Any:
    """Import pandas and Numba on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'adaptrl' has no attribute {name!r}")
    from adaptrl import api

    return getattr(api, name)
