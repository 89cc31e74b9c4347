"""All that a user's own env or agent needs to import. See docs/extending.md and docs/hooks.md."""

from adaptrl.agents.gng.neurons import Neurons
from adaptrl.agents.gng_q_plus import Settings as GngQPlusSettings
from adaptrl.agents.xcsf_linear import Settings as XcsfLinearSettings
from adaptrl.agents.xcsf_tiles import Settings as XcsfTileSettings
from adaptrl.config.code import settings_of
from adaptrl.core.agent import AgentSettings, compiled_agent, epsilon_greedy
from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.arrays import Array, State, records, zeros
from adaptrl.core.containers import Growing, Ring, growing, ring
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Box, Scene, Shape
from adaptrl.core.schema import Count, Fraction, Positive, Probability

__all__ = [
    "AgentSettings",
    "AlgorithmSettings",
    "Array",
    "Box",
    "Count",
    "EnvSettings",
    "Fraction",
    "GngQPlusSettings",
    "Growing",
    "Neurons",
    "Positive",
    "Probability",
    "Ring",
    "Rng",
    "Scene",
    "Shape",
    "Space",
    "State",
    "XcsfLinearSettings",
    "XcsfTileSettings",
    "compiled",
    "compiled_agent",
    "epsilon_greedy",
    "growing",
    "kernel",
    "records",
    "ring",
    "settings_of",
    "zeros",
]
