"""Makes every built-in env known to Gymnasium: `gymnasium.make("adaptrl:adaptrl/Maze3-v0")`."""

import gymnasium

from adaptrl.paths import CONF


def register_envs() -> None:
    for path in sorted(CONF.glob("env/[!_.]*.yaml")):
        env_id = f"adaptrl/{path.stem.title().replace('_', '')}-v0"
        if path.stem != "gymnasium" and env_id not in gymnasium.registry:
            gymnasium.register(
                env_id, "adaptrl.envs.as_gymnasium:AdaptrlEnv", kwargs={"name": path.stem}
            )
