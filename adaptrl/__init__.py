"""Reinforcement learning with function approximators that adapt their own resolution."""

import os
import re
from typing import TYPE_CHECKING, Any

from adaptrl.core import CONF, NO_LIMIT_GIVEN, VERSION

if TYPE_CHECKING:
    from adaptrl.api import evaluate, load_agent, load_runs, make_agent, report, train

__all__ = ["evaluate", "load_agent", "load_runs", "make_agent", "report", "train"]
__version__ = VERSION


def _register_envs() -> None:
    """Register each built-in env, so that `gymnasium.make("adaptrl:adaptrl/Maze3-v0")` works."""
    from adaptrl.envs.gym import stock  # noqa: F401 (first, to see the registry untouched)

    # isort: split
    import gymnasium
    from gymnasium.envs.registration import WrapperSpec

    names = [path.stem for path in sorted(CONF.glob("env/[!_.]*.yaml")) if path.stem != "gymnasium"]
    names_by_title = {name.title().replace("_", ""): name for name in names}
    names_by_title["Custom"] = "gridworld"  # its user passes another `name`
    limit = WrapperSpec("OwnLimit", "adaptrl.as_gymnasium:with_own_limit", {})
    for title, name in names_by_title.items():
        env_id = f"adaptrl/{title}-v0"
        if env_id not in gymnasium.registry:
            gymnasium.register(
                env_id,
                "adaptrl.as_gymnasium:AdaptrlEnv",
                kwargs={"name": name},
                max_episode_steps=NO_LIMIT_GIVEN,
                additional_wrappers=(limit,),
            )


# A shell sets this while it completes our command, which cannot wait for Gymnasium's import.
if not re.match(r"\s*(\S*/)?adaptrl\s", os.environ.get("COMP_LINE", "")):
    _register_envs()


def __dir__() -> list[str]:
    """The public names, which `__getattr__` would keep from tab completion."""
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    """Import pandas and Numba on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'adaptrl' has no attribute {name!r}")
    from adaptrl import api

    return getattr(api, name)
