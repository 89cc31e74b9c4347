"""Migrating the config.yaml and the agents of an earlier release to what today's would write."""

from collections.abc import Mapping
from typing import Any, TypeVar

from adaptrl.core.schema import CODE_DIGEST

T = TypeVar("T")

# The settings that were added later, by group and code, with the values that old runs had.
ADDED: dict[tuple[str, str | None], dict[str, Any]] = {
    ("protocol", None): {"total_steps": None, "test_every_steps": None, "continuing": False},
    ("env", "maze"): {"goal": None, "start": None, "noise": 0.0},
    ("env", "gymnasium"): {
        "actions": None, "revision": None, "categories": (), "test_env": "copy",
        "wrappers": (), "record": (),
    },
    ("agent", "adaptive_tiles"): {"width_power": None},
    ("agent", "multiscale"): {
        "favour_rare": False, "early_replay": 0, "averaging": 0.0, "correction": 0.0,
        "short_repeat": None, "sweeps": 1, "recency": 2.0, "growth": 2.0, "directions": 0,
        "focus": 0.0, "peak_rate": 0.04, "noise": 0.33, "persistence": 0.0,
    },
    ("agent", "vqql"): {"spread": False},
    ("agent", "cmac"): {"axes": None, "max_weights": None, "rescale": False},
    ("agent", "tile_coding"): {
        "axes": None, "max_weights": None, "rescale": False, "acts_before_update": False,
    },
    ("agent", "xcsf_tiles"): {"ga": "butz_wilson"},
    ("agent", "xcsf_guided"): {"ga": "butz_wilson"},
    ("agent", "xcsf_linear"): {
        "ga": "butz_wilson", "prediction": "linear", "update": "nlms", "rls_variance": 1000.0,
        "rls_drift": 0.1,
    },
    ("agent", "gng_q"): {"stopping_rule": True, "rate_offset": 0.0},
    ("agent", "gng_q_plus"): {"rate_offset": 0.0},
    ("agent", "grid_q"): {"rate_offset": 0.0, "spans": None},
}  # fmt: skip


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """A stored config, with today's names and with the settings that were added since."""
    config = config | {group: _with_code_digest(config[group]) for group in ("env", "agent")}
    for (group, code), added in ADDED.items():
        settings = config[group]
        if settings.get("code") == code:
            missing = {key: value for key, value in added.items() if key not in settings}
            config[group] = settings | missing
    return config


def _with_code_digest(settings: dict[str, Any]) -> dict[str, Any]:
    """An env's or an agent's settings, with the digest of a user's code under today's key."""
    if CODE_DIGEST in settings:
        return settings
    # A Gymnasium env's key became `edit` when it gained the settings `actions` and `revision`.
    is_later_gymnasium = settings.get("code") == "gymnasium" and "actions" in settings
    old_key = "edit" if is_later_gymnasium else "revision"
    return {CODE_DIGEST if key == old_key else key: value for key, value in settings.items()}


def with_inner_paths(arrays: Mapping[str, T], wrappers: int) -> dict[str, T]:
    """A stored agent's arrays, with `inner` where older files say `watched`.

    That is the field in which each of our `wrappers` holds the agent. A field of the agent itself
    may have the same name, and keeps it.
    """
    renamed = {}
    for path, array in arrays.items():
        names = path.split(".")
        for depth in range(min(wrappers, len(names))):
            if names[depth] != "watched":
                break
            names[depth] = "inner"
        renamed[".".join(names)] = array
    return renamed
