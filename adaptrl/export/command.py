"""One export, from a saved agent to the controller's files."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.analysis.limits import limits_from_cap
from adaptrl.config.job import Job
from adaptrl.core.arrays import Array
from adaptrl.core.schema import spell
from adaptrl.core.text import counted
from adaptrl.engine.player import EVALUATION_STARTS, Player
from adaptrl.export.episodes import LEAST_EPISODES, Arena, Episode, until_steps
from adaptrl.export.interface import Interface
from adaptrl.export.pictures import regions_picture, sizes_picture
from adaptrl.export.search import Candidate, Search
from adaptrl.export.sources import c_source, load_act, neurons_table, python_source
from adaptrl.export.verdict import Scores
from adaptrl.present.page import Heading, Listing, Paragraph
from adaptrl.present.publish import Content, Sheet, TextFile, publish

REPORT_STEPS = 20_000  # the agent plays new starts for so many steps, and the controllers those


def export(
    player: Player, title: str, size: int | None, tolerance: float, out: Path
) -> tuple[Scores, Path]:
    """Find a controller of `size` neurons, or else the smallest, and write its files and page.

    Returns its scores on new starts, and the path of the page.
    """
    arena = Arena(player)
    interface = arena.interface
    _say("Playing the agent...")
    search = Search(arena, tolerance, _say_size_is_done)
    chosen = search.of_size(size) if size else search.smallest()
    controller = chosen.controller

    _say("Playing each size from new starts...")
    remarks = _remarks(player.job, title, interface)
    sources = {
        neurons: python_source(candidate.controller, interface, remarks)
        for neurons, candidate in search.best.items()
    }
    agent_episodes = arena.agent_episodes(EVALUATION_STARTS, REPORT_STEPS)
    played = {
        neurons: _play_same_starts(arena, source, agent_episodes)
        for neurons, source in sources.items()
    }
    cap = player.job.protocol.max_test_steps
    scores = Scores(
        metric=arena.metric,
        agent=_scores_of(agent_episodes),
        by_size={neurons: _scores_of(episodes) for neurons, episodes in played.items()},
        chosen=len(controller),
        tolerance=tolerance,
        matched_in_search=chosen.matches,
        has_one_episode=player.has_one_episode,
        is_constant=len(controller) == 1 and controller.gains is None,
        limits=limits_from_cap(arena.metric, cap),
    )

    states = np.concatenate([episode.states for episode in played[len(controller)]])
    sizes = pd.DataFrame(scores.rows(), columns=["neurons", "mean", "ci_low", "ci_high"])
    contents: list[Content] = [
        Paragraph(scores.sentences()),
        Heading("Score against size"),
        sizes_picture(scores),
        scores.table(),
        Sheet("sizes", None, sizes.astype({"neurons": "Int64"})),
        Heading("Regions"),
        regions_picture(controller, interface, states),
        Sheet("neurons", None, neurons_table(controller, interface)),
        Heading("The controller"),
        Listing(sources[len(controller)]),
        TextFile("controller.py", sources[len(controller)]),
        TextFile("controller.c", c_source(controller, interface, remarks)),
    ]
    return scores, publish("export", title, contents, out)


def _play_same_starts(arena: Arena, source: str, agent_episodes: list[Episode]) -> list[Episode]:
    """Play a controller's Python source from the new starts that the agent has played."""
    episodes = arena.episodes(load_act(source), EVALUATION_STARTS, range(len(agent_episodes)))
    # A controller that sticks until the cap would take very long, and needs fewer starts to tell.
    most_steps = 2 * sum(len(episode.states) for episode in agent_episodes)
    return until_steps(episodes, most_steps, LEAST_EPISODES)


def _scores_of(episodes: list[Episode]) -> Array:
    return np.array([episode.score for episode in episodes], float)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _say_size_is_done(best: Candidate) -> None:
    outcome = "a match" if best.matches else "no match"
    _say(f"  {counted(len(best.controller), 'neuron')}: {outcome}")


def _remarks(job: Job, title: str, interface: Interface) -> list[str]:
    """Sentences for the head of each file: where it comes from, and what env it needs."""
    remarks = [f"Exported by adaptrl from {title}."]
    env: dict[str, Any] = job.config["env"]
    for key in "kwargs", "wrappers":
        if job.env.in_python and env.get(key):
            remarks.append(f"The env has {key}={spell(env[key])}.")
    if interface.is_before_normaliser:
        remarks.append("Give it the observations as they enter NormalizeObservation.")
    return remarks
