"""The events that change an agent's structure: settings that bring them on, and their count."""

import contextlib
import pkgutil
from unittest import mock

from support import job, light

from adaptrl.core.schema import values

# Each event is a call of a method that does not answer False.
METHODS = {
    "GA": "agents.xcsf.discovery:Discovery.run",
    "deletion": "agents.xcsf.population:Population.remove",
    "insertion": "agents.gng.network:Network.clone",
    "merging": "agents.gng_q_merge:Merging.merge_best_pair",
    "splitting": "core.containers:Growing.add",
    "cutting": "agents.planning.grid:Grid.cut",
    "codebook fitting": "agents.vqql:Vqql.lloyd",
    "rescaling": "agents.multiscale:Multiscale.fit_to_data",
    "growth": "engine.learner:Learner.grow",
}
# By the `code` of an agent's YAML file: its events, and what it takes for all of them to happen.
# A new agent must be entered here, if only with no events.
XCSF = (
    ["GA", "deletion", "growth"],
    "agent.population_size=270 agent.cover_range=0.05 protocol.episodes=5",
)
EVENTS = {
    **dict.fromkeys(["cmac", "fourier", "grid_q", "tile_coding"], ([], "")),
    **dict.fromkeys(["xcsf_guided", "xcsf_linear", "xcsf_tiles"], XCSF),
    "adaptive_tiles": (["splitting", "growth"], "protocol.episodes=30"),
    "auto": (["cutting", "growth"], "agent.transitions=200"),
    "gng_q": (["insertion", "growth"], ""),
    "gng_q_merge": (["insertion", "merging", "growth"], "protocol.episodes=90 agent.merge_every=5"),
    "gng_q_plus": (["insertion", "growth"], "protocol.episodes=40"),
    "multiscale": (["rescaling", "growth"], "agent.transitions=1100 protocol.episodes=50"),
    "vqql": (["codebook fitting"], "agent.samples_per_codeword=20"),
}
# No setting brings these on within three short episodes of every env.
LATE = {"insertion", "merging", "rescaling", "growth"}

# For whichever agents have such a setting.
EAGER = {"population_size": 24, "ga_every": 1, "mutation_rate": 0.5, "insert_every": 1}
EAGER |= {"patience": 1, "merge_every": 1, "exploration": 0.8}


def eager(name):
    """An agent that has its events, but for the late ones, within a few steps on any env."""
    own = values(job(f"agent={name}").agent)
    return light(name) + "".join(f" agent.{key}={x}" for key, x in EAGER.items() if key in own)


def eventful(name):
    """A run in which all the agent's events happen, and which is short enough for plain Python."""
    _, words = EVENTS[job(f"agent={name}").code["agent"].name]
    plan = "protocol.episodes=12 protocol.test_every=3 protocol.max_steps=20"
    return f"env=maze3 env.step_size=0.1 {eager(name)} {plan} {words}".strip()


def expected(made):
    return set(EVENTS[made.code["agent"].name][0])


@contextlib.contextmanager
def counting(counts):
    """Count the events of agents that run as plain Python."""

    def spy(event, method):
        def counted(*args):
            if (answer := method(*args)) is not False:
                counts[event] += 1
            return answer

        return counted

    with contextlib.ExitStack() as stack:
        for event, place in METHODS.items():
            owner, _, name = f"adaptrl.{place}".rpartition(".")
            owner = pkgutil.resolve_name(owner)
            stack.enter_context(mock.patch.object(owner, name, spy(event, getattr(owner, name))))
        yield
