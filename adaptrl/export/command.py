"""One export, from a saved agent to the controller's files."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.analysis.statistics import UNLIMITED
from adaptrl.config.job import Job
from adaptrl.core.metric import Metric
from adaptrl.core.schema import spell
from adaptrl.core.text import counted
from adaptrl.engine.player import EVALUATION_STARTS, Player
from adaptrl.export.episodes import LEAST_EPISODES, Arena, until_steps
from adaptrl.export.interface import Interface
from adaptrl.export.pictures import regions_picture, sizes_picture
from adaptrl.export.search import Candidate, Search
from adaptrl.export.sources import c_source, loaded, neurons_table, python_source
from adaptrl.export.verdict import Scores
from adaptrl.present.page import Heading, Listing, Paragraph
from adaptrl.present.publish import Content, Sheet, TextFile, publish

REPORT_STEPS = 20_000  # of the agent, which decide how many starts the report has


def export(
    player: Player, title: str, size: int | None, tolerance: float, out: Path
) -> tuple[Scores, Path]:
    """Find a controller of this size, or the smallest, and write its files and its page."""
    arena = Arena(player)
    _tell("Playing the agent...")
    search = Search(arena, tolerance, _tell_of_size)
    chosen = search.of_size(size) if size else search.smallest()

    _tell("Playing each size from new starts...")
    interface, controller = arena.interface, chosen.controller
    remarks = _remarks(player.job, title, interface)
    sources = {n: python_source(c.controller, interface, remarks) for n, c in search.best.items()}
    agents = arena.agents_episodes(EVALUATION_STARTS, REPORT_STEPS)
    # A controller that sticks until the cap would take very long, and needs fewer starts to tell.
    most_steps = 2 * sum(len(episode.states) for episode in agents)
    played = {}
    for n, source in sources.items():
        episodes = arena.episodes(loaded(source), EVALUATION_STARTS, range(len(agents)))
        played[n] = until_steps(episodes, most_steps, LEAST_EPISODES)
    cap = player.job.protocol.max_test_steps
    scores = Scores(
        metric=arena.metric,
        agent=np.array([episode.score for episode in agents], float),
        by_size={n: np.array([e.score for e in episodes], float) for n, episodes in played.items()},
        chosen=len(controller),
        tolerance=tolerance,
        matched_in_search=chosen.matches,
        has_one_episode=player.has_one_episode,
        is_constant=len(controller) == 1 and controller.gains is None,
        limits=(1, cap) if arena.metric == Metric.STEPS else UNLIMITED,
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


def _tell(news: str) -> None:
    print(news, file=sys.stderr, flush=True)


def _tell_of_size(best: Candidate) -> None:
    outcome = "a match" if best.matches else "no match"
    _tell(f"  {counted(len(best.controller), 'neuron')}: {outcome}")


def _remarks(job: Job, title: str, interface: Interface) -> list[str]:
    """What the head of each file says of its origin, and of the env that it needs."""
    remarks = [f"Exported by adaptrl from {title}."]
    env: dict[str, Any] = job.config["env"]
    for key in "kwargs", "wrappers":
        if job.env.in_python and env.get(key):
            remarks.append(f"The env has {key}={spell(env[key])}.")
    if interface.is_before_normaliser:
        remarks.append("Give it the observations as they enter NormalizeObservation.")
    return remarks
