"""The search for the smallest controller that plays as well as the agent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adaptrl.export.controller import Controller
from adaptrl.export.episodes import Arena, until_steps
from adaptrl.export.fitting import Neurons
from adaptrl.export.imitation import Imitation
from adaptrl.export.sources import loaded, python_source

CHOICE_STARTS = 1  # the series of starts on which controllers are fitted and chosen
SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # unless another is asked for

# The effort is counted in steps and rounds, and not in seconds, so that the result repeats.
CHOICE_STEPS = 40_000  # of the agent, which decide on how many starts a match must hold
FIRST_STEPS = 10_000  # of those, which are the first examples
ROUND_STEPS = 3_000  # that a controller plays at least, and that become examples
SIZE_STEPS, SIZE_ROUNDS = 50_000, 25  # either ends the tries of one size
SEARCH_STEPS = 400_000  # after which no smaller size is tried
FRESH_START_ROUNDS = 5  # after so many in vain, the next fit begins anew, out of a local optimum
GROWING_ROUNDS = 3  # for each size on the way to one that is asked for


class Candidate(NamedTuple):
    """A controller, and how it played on the starts for choosing."""

    neurons: Neurons
    controller: Controller
    shortfall: float  # behind the agent on the same starts, plus the standard error of that
    matches: bool


class Search:
    """Fits controllers of several sizes, and keeps the best of each."""

    def __init__(self, arena: Arena, tolerance: float, tell: Callable[[Candidate], None]) -> None:
        """A match may fall short by `tolerance` times the agent's score. `tell` hears each size."""
        self.arena, self.tell = arena, tell
        self.best: dict[int, Candidate] = {}  # by size
        episodes = arena.agents_episodes(CHOICE_STARTS, CHOICE_STEPS)
        self._agents_scores = np.array([episode.score for episode in episodes])
        self._allowed = tolerance * abs(self._agents_scores.mean())
        self._patience = int(4 * np.quantile([len(episode.states) for episode in episodes], 0.9))
        self._imitation = Imitation(arena, until_steps(episodes, FIRST_STEPS))
        self._next_start = 0

    def smallest(self) -> Candidate:
        """Double the size until it matches, and then shrink it for as long as it does.

        If no size matches, the result is the controller that came closest.
        """
        found = self._best_of_size(2, None)
        while not found.matches and found.neurons.size < SIZES[-1]:
            found = self._best_of_size(2 * found.neurons.size, found.neurons)
        if not found.matches:
            return min(self.best.values(), key=_rank)
        for size in reversed(SIZES[: SIZES.index(found.neurons.size)]):
            if self.arena.steps >= SEARCH_STEPS:
                break
            smaller = self._best_of_size(size, found.neurons)
            if not smaller.matches:
                break
            found = smaller
        return found

    def of_size(self, size: int) -> Candidate:
        """Grow a controller to one size, which gets the effort of three."""
        neurons = None
        for power in range(1, math.ceil(math.log2(size))):
            for _ in range(GROWING_ROUNDS):
                neurons = self._round(2**power, neurons).neurons
        return self._best_of_size(size, neurons, effort=3)

    def _best_of_size(self, size: int, neurons: Neurons | None, effort: int = 1) -> Candidate:
        """The first controller of a size that matches, or else the best that the size has had."""
        candidates = [self.best[size]] if size in self.best else []
        last_step = self.arena.steps + effort * SIZE_STEPS
        is_constant = size == 1 and not self.arena.interface.space.has_real_actions
        rounds = 1 if is_constant else effort * SIZE_ROUNDS
        for number in range(1, rounds + 1):
            candidates.append(latest := self._round(size, neurons))
            neurons = latest.neurons if number % FRESH_START_ROUNDS else None
            if latest.matches or self.arena.steps >= last_step:
                break
        self.best[size] = min(candidates, key=_rank)
        self.tell(self.best[size])
        return self.best[size]

    def _round(self, size: int, neurons: Neurons | None) -> Candidate:
        """Fit a controller, play it while it keeps up with the agent, and learn from the end."""
        neurons = self._imitation.fitted(neurons, size)
        controller, count = self._imitation.controller(neurons), len(self._agents_scores)
        act = loaded(python_source(controller, self.arena.interface))
        starts = [(self._next_start + n) % count for n in range(count)]
        episodes = self.arena.episodes(act, CHOICE_STARTS, starts, self._patience)
        played, behind, last_step = [], [], self.arena.steps + ROUND_STEPS
        for start, episode in zip(starts, episodes, strict=True):
            played.append(episode)
            behind.append(self.arena.metric.sign * (self._agents_scores[start] - episode.score))
            if self.arena.steps >= last_step and sum(behind) > self._allowed * len(behind):
                break
        self._next_start += len(played)
        self._imitation.learn_from(controller, until_steps(reversed(played), ROUND_STEPS))
        error = np.std(behind, ddof=1) / math.sqrt(len(behind)) if len(behind) > 1 else 0.0
        shortfall = float(np.mean(behind) + error)
        return Candidate(neurons, controller, shortfall, shortfall <= self._allowed)


def _rank(candidate: Candidate) -> float:
    return candidate.shortfall
