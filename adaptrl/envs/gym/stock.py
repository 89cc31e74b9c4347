"""Which envs are Gymnasium's own: those that it has registered itself, and nobody has changed."""

import functools
import subprocess
import sys

_IS_FIRST_IMPORT = "gymnasium" not in sys.modules

import gymnasium  # noqa: E402

PRINT_REGISTRY = "import gymnasium\nfor spec in gymnasium.registry.values(): print(spec)"
# The envs that keep nothing between episodes, so that each follows from its seed alone.
# BipedalWalker is not among them: it keeps its physics world.
KEEP_NOTHING = tuple(
    f"gymnasium.envs.{package}"
    for package in ("classic_control", "toy_text", "mujoco", "box2d.lunar_lander")
)

_at_import = {str(spec) for spec in gymnasium.registry.values()} if _IS_FIRST_IMPORT else None


@functools.cache
def _stock_specs() -> set[str]:
    """Gymnasium's registry as its import leaves it, with each entry as text."""
    if _at_import:
        return _at_import
    # Gymnasium was imported before adaptrl, so a script may have changed the registry here.
    command = [sys.executable, "-P", "-c", PRINT_REGISTRY]
    return set(subprocess.check_output(command, text=True).splitlines())


def find_spec(name: str) -> gymnasium.envs.registration.EnvSpec:
    """Gymnasium's record of an id; that of the latest version if the id names none."""
    registration = gymnasium.envs.registration
    namespace, stem, version = registration.parse_env_id(name)
    if version is None and name not in gymnasium.registry:
        version = registration.find_highest_version(namespace, stem)
    return gymnasium.spec(registration.get_env_id(namespace, stem, version))


def is_stock(spec: gymnasium.envs.registration.EnvSpec) -> bool:
    """Whether an entry of the registry is one of Gymnasium's own, and unchanged."""
    return str(spec.entry_point).startswith("gymnasium.") and str(spec) in _stock_specs()
