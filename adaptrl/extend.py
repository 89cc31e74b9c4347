"""All that a user's own env or agent needs to import. See docs/extending.md."""

from adaptrl.agents.base import AgentSettings, compiled_agent, epsilon_greedy
from adaptrl.agents.gng_q_plus import Settings as GngQPlusSettings
from adaptrl.agents.xcsf_linear import Settings as XcsfLinearSettings
from adaptrl.agents.xcsf_tiles import Settings as XcsfTileSettings
from adaptrl.envs.base import EnvSettings, Space
from adaptrl.jit import Array, State, compiled, kernel, zeros
from adaptrl.rng import Rng
from adaptrl.settings.schema import Count, Fraction, Positive, Probability

__all__ = [
    "AgentSettings", "Array", "Count", "EnvSettings", "Fraction", "GngQPlusSettings", "Positive",
    "Probability", "Rng", "Space", "State", "XcsfLinearSettings", "XcsfTileSettings", "compiled",
    "compiled_agent", "epsilon_greedy", "kernel", "zeros",
]  # fmt: skip
