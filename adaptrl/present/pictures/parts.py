"""Which module draws an agent's parts.

Each has `pictures(agent, view)` for a page, and `draw_partition(axes, agent, view)` for one panel.
"""

from types import ModuleType

from adaptrl.agents.adaptive_tiles import AdaptiveTiles
from adaptrl.agents.auto import Auto
from adaptrl.agents.gng.network import Network
from adaptrl.agents.multiscale import Multiscale
from adaptrl.agents.vqql import Vqql
from adaptrl.agents.xcsf.agent import Xcsf
from adaptrl.present.pictures import cells, classifiers, codebook, halves, neurons, tilings


def module_for(agent: object) -> ModuleType | None:
    """The module that draws an agent's parts, if any, chosen by the agent and not its settings."""
    if isinstance(getattr(agent, "network", None), Network):
        return neurons
    modules = {
        Xcsf: classifiers,
        Auto: cells,
        Multiscale: tilings,
        Vqql: codebook,
        AdaptiveTiles: halves,
    }
    return modules.get(type(agent))
