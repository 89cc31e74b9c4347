"""Files that an env's settings name: a text map, or the module that registers a Gymnasium id."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell
from adaptrl.core.tracebacks import locate


def take_map(env: dict[str, Any]) -> str | None:
    """Put a maze's map into its settings, as a run stores the layout and not the path.

    Returns the map's name. A goal or a start among the settings wins over the map's.
    """
    if env["code"] != "maze" or (name := env.pop("map", None)) is None:
        return None
    from adaptrl.envs.mazes.text_map import map_settings  # SciPy is slow to import

    path = Path(spell(name) if isinstance(name, int | float | list) else name).expanduser()
    drawn = map_settings(path, needs_goal=env.get("goal") is None)
    env |= {key: value for key, value in drawn.items() if key == "obstacles" or not env.get(key)}
    return path.stem


def import_env_module(env: dict[str, Any], folders: Sequence[Path]) -> None:
    if env.get("code") == "gymnasium" and ":" in (env_id := spell(env.get("id"))):
        from adaptrl.envs.gym.registry import import_module

        try:
            import_module(env_id, folders)
        except Exception as error:
            place = locate(error, [str(path) for own in folders for path in own.glob("*.py")])
            raise UserError(f"cannot import the module of env.id={env_id} ({place})") from error
