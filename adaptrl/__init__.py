"""Reinforcement learning with function approximators that adapt their own resolution."""

from typing import TYPE_CHECKING, Any

from adaptrl.envs.registration import register_envs

if TYPE_CHECKING:
    from adaptrl.api import load_agent, load_runs, train

__all__ = ["load_agent", "load_runs", "train"]
__version__ = "0.1.0"

register_envs()


def __getattr__(name: str) -> Any:
    """Import pandas and Numba on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'adaptrl' has no attribute {name!r}")
    from adaptrl import api

    return getattr(api, name)
