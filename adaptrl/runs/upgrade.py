"""Migrating the config.yaml of an earlier release to what today's would write."""

from typing import Any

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
    config = dict(config)
    for (group, code), added in ADDED.items():
        if (settings := config[group]).get("code") == code:
            if code == "gymnasium" and "actions" not in settings and "revision" in settings:
                # This name was that of the code's digest, before it became a setting.
                settings = settings | {"edit": settings["revision"], "revision": None}
            config[group] = settings | {k: v for k, v in added.items() if k not in settings}
    return config
