"""The search for the smallest controller that plays as well as the agent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adaptrl.export.controller import Controller
from adaptrl.export.episodes import Arena, Episode, until_steps
from adaptrl.export.fitting import Neurons
from adaptrl.export.imitation import Imitation
from adaptrl.export.sources import load_act, python_source

CHOICE_STARTS = 1  # the series of starts on which controllers are fitted and chosen
SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # unless another is asked for

# The effort is counted in steps and rounds, and not in seconds, so that the result repeats.
CHOICE_STEPS = 40_000  # the agent plays this long, and a match must hold on all those starts
FIRST_STEPS = 10_000  # so many of those steps are the first examples
ROUND_STEPS = 3_000  # a controller plays at least so many steps, and its last so many are examples
SIZE_STEPS, SIZE_ROUNDS = 50_000, 25  # a size is given up when it reaches either
SEARCH_STEPS = 400_000  # after so many steps in all, no smaller size is tried
FRESH_START_ROUNDS = 5  # after so many rounds in vain, the fit starts anew to leave a local optimum
GROWING_ROUNDS = 3  # rounds for each size on the way to one that the user asks for


class Candidate(NamedTuple):
    """A controller, and how it played from the search's starts."""

    neurons: Neurons
    controller: Controller
    shortfall: float  # its mean lag behind the agent on the same starts, plus one standard error
    matches: bool


class Search:
    """Fits controllers of several sizes, and keeps the best of each."""

    def __init__(
        self, arena: Arena, tolerance: float, on_size_done: Callable[[Candidate], None]
    ) -> None:
        """A match may fall short by `tolerance` times the agent's score."""
        self.arena = arena
        self.on_size_done = on_size_done  # is given the best candidate of that size
        self.best: dict[int, Candidate] = {}  # by size
        episodes = arena.agent_episodes(CHOICE_STARTS, CHOICE_STEPS)
        self._agent_scores = np.array([episode.score for episode in episodes])
        self._allowed_shortfall = tolerance * abs(self._agent_scores.mean())
        self._cutoff = int(4 * np.quantile([len(episode.states) for episode in episodes], 0.9))
        self._imitation = Imitation(arena, until_steps(episodes, FIRST_STEPS))
        self._next_start = 0

    def smallest(self) -> Candidate:
        """Double the size until it matches, and then shrink it for as long as it does.

        If no size matches, the result is the controller that came closest.
        """
        current = self._best_of_size(2, None)
        while not current.matches and current.neurons.size < SIZES[-1]:
            current = self._best_of_size(2 * current.neurons.size, current.neurons)
        if not current.matches:
            return min(self.best.values(), key=_shortfall)
        for size in reversed(SIZES[: SIZES.index(current.neurons.size)]):
            if self.arena.steps >= SEARCH_STEPS:
                break
            smaller = self._best_of_size(size, current.neurons)
            if not smaller.matches:
                break
            current = smaller
        return current

    def of_size(self, size: int) -> Candidate:
        """Grow a controller to `size` by doubling, and give that size three times the effort."""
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
            latest = self._round(size, neurons)
            candidates.append(latest)
            neurons = None if number % FRESH_START_ROUNDS == 0 else latest.neurons
            if latest.matches or self.arena.steps >= last_step:
                break
        self.best[size] = min(candidates, key=_shortfall)
        self.on_size_done(self.best[size])
        return self.best[size]

    def _round(self, size: int, neurons: Neurons | None) -> Candidate:
        """One round of DAgger: fit a controller, play it, and add its last states as examples."""
        neurons = self._imitation.fitted(neurons, size)
        controller = self._imitation.controller(neurons)
        played, lags = self._play_while_it_keeps_up(controller)
        self._imitation.learn_from(controller, until_steps(reversed(played), ROUND_STEPS))
        standard_error = np.std(lags, ddof=1) / math.sqrt(len(lags)) if len(lags) > 1 else 0.0
        shortfall = float(np.mean(lags) + standard_error)
        return Candidate(neurons, controller, shortfall, shortfall <= self._allowed_shortfall)

    def _play_while_it_keeps_up(self, controller: Controller) -> tuple[list[Episode], list[float]]:
        """Play the agent's starts, going on from where the last controller stopped.

        Returns the episodes, and how far each one's score lags behind the agent's.
        """
        act = load_act(python_source(controller, self.arena.interface))
        count = len(self._agent_scores)
        starts = [(self._next_start + n) % count for n in range(count)]
        episodes = self.arena.episodes(act, CHOICE_STARTS, starts, self._cutoff)
        may_stop_from = self.arena.steps + ROUND_STEPS
        played, lags = [], []
        for start, episode in zip(starts, episodes, strict=True):
            played.append(episode)
            lags.append(self.arena.metric.sign * (self._agent_scores[start] - episode.score))
            is_behind = sum(lags) > self._allowed_shortfall * len(lags)
            if is_behind and self.arena.steps >= may_stop_from:
                break
        self._next_start += len(played)
        return played, lags


def _shortfall(candidate: Candidate) -> float:
    return candidate.shortfall
