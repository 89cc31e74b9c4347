"""Teaching neurons to act like the agent, by Ross, Gordon and Bagnell's DAgger.

The first examples come from the agent's own episodes. Each controller then adds the states that it
has met itself, with the agent's answers there. So the next one learns to recover from its mistakes.
"""

from collections.abc import Sequence

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.controller import Controller
from adaptrl.export.episodes import Arena, Episode
from adaptrl.export.fitting import Examples, Fit, Neurons
from adaptrl.export.outputs import FixedActions, LinearLaws, Outputs
from adaptrl.export.regions import MAX_COST

DIGITS = 3  # of a controller's numbers, relative to the spread of the states
FAR = 30  # spreads from the mean, beyond which a state teaches nothing
SAMPLE = 10_000  # examples in one fit
# The agent's examples weigh 1 together, as do the latest controller's, and as all traps may.
AGEING = 0.8  # what a controller's examples keep of their weight with each later controller
MAX_TRAP_WEIGHT = 0.02
REMEMBERED = 20  # controllers


class Imitation:
    """The examples so far, and the fits to them."""

    def __init__(self, arena: Arena, agents_episodes: Sequence[Episode]) -> None:
        self.arena, self.rng = arena, np.random.default_rng(0)
        states = np.concatenate([episode.states for episode in agents_episodes])
        self.mean = states.mean(axis=0)
        # The range counts too, or else a rare flag would look huge.
        spread = np.maximum(states.std(axis=0), np.ptp(states, axis=0) / 10)
        self.spread = np.where(spread > 1e-6 * np.abs(self.mean), spread, 1.0)
        answers = np.concatenate([arena.answers(episode) for episode in agents_episodes])
        self.kind: Outputs
        if arena.interface.space.has_real_actions:
            self.kind = LinearLaws(self._standardised(states), answers)
        else:
            self.kind = FixedActions(answers)
        self._agents = self._examples(states, answers)
        self._controllers: list[Examples] = []  # the latest first
        self._traps: list[Examples] = []

    def learn_from(self, controller: Controller, episodes: Sequence[Episode]) -> None:
        """Add the states that a controller has met, each once for an episode."""
        found = []
        for episode in episodes:
            states, first, visits = np.unique(
                episode.states, axis=0, return_index=True, return_counts=True
            )
            found.append((states, self.arena.answers(episode)[first], visits > 1))
        states, answers, is_revisited = map(np.concatenate, zip(*found, strict=True))
        self._controllers = [self._examples(states, answers), *self._controllers][:REMEMBERED]
        if controller.gains is None and is_revisited.any():
            self._add_traps(controller, states[is_revisited], answers[is_revisited])

    def _add_traps(self, controller: Controller, states: Array, values: Array) -> None:
        """Bar for good what a controller did in states to which it came back.

        By the agent's values a move into a wall loses one step, as the agent would then go on. But
        a controller repeats that move for ever.
        """
        taken = controller.actions[controller.nearest(states)]
        costs, is_wrong = self.kind.targets(values), taken != values.argmax(axis=1)
        costs[is_wrong, taken[is_wrong]] = MAX_COST
        self._traps.append(Examples(self._standardised(states), costs, np.ones(len(states))))

    def fitted(self, neurons: Neurons | None, size: int) -> Neurons:
        """So many neurons, fitted from earlier ones if there are any."""
        fit = Fit(self.kind, self._sample(), self.rng)
        return fit.improved(neurons or fit.first_neuron(), size)

    def _standardised(self, states: Array) -> Array:
        return np.asarray((states - self.mean) / self.spread)

    def _examples(self, states: Array, answers: Array) -> Examples:
        shares = np.full(len(states), 1 / len(states))
        return Examples(self._standardised(states), self.kind.targets(answers), shares)

    def _sample(self) -> Examples:
        """Some of the examples, drawn by their weights."""
        parts = [self._agents]
        for age, examples in enumerate(self._controllers):
            parts.append(examples._replace(shares=examples.shares * AGEING**age))
        count = sum(len(traps.states) for traps in self._traps)
        for traps in self._traps:
            parts.append(traps._replace(shares=traps.shares * min(1 / count, MAX_TRAP_WEIGHT)))
        states, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        weights[np.abs(states).max(axis=1) > FAR] = 0
        draws = self.rng.multinomial(SAMPLE, weights / weights.sum())
        arrays = states, targets, draws / SAMPLE
        return Examples(*(array[draws > 0].astype(np.float32) for array in arrays))

    def controller(self, neurons: Neurons) -> Controller:
        """The neurons in the env's units, rounded as the files will have them."""
        magnitudes = np.floor(np.log10(self.spread)).astype(int)
        positions = self.mean + neurons.regions.positions * self.spread
        positions = _rounded(positions, DIGITS - 1 - magnitudes)
        weights = np.abs(neurons.regions.weights).round(DIGITS) / self.spread
        weights = np.array([float(f"{weight:.{DIGITS}g}") for weight in weights])
        if not (bounds := self.arena.interface.space.encoding.bounds):
            order = np.argsort(neurons.outputs, kind="stable")
            return Controller(weights, positions[order], neurons.outputs[order])
        low, high = np.array(bounds)
        half = (high - low) / 2
        constants, slopes = neurons.outputs[:, 0], neurons.outputs[:, 1:]
        at_position = constants + np.einsum("ni,nij->nj", self._standardised(positions), slopes)
        action_places = DIGITS - int(np.floor(np.log10(min(half[half > 0], default=1))))
        actions = np.round(low + half * (1 + at_position), action_places)
        gains = np.swapaxes(slopes * half / self.spread[:, None], 1, 2)
        return Controller(weights, positions, actions, _rounded(gains, action_places + magnitudes))


def _rounded(numbers: Array, places: Array) -> Array:
    """Numbers that are rounded to so many decimal places, which differ along the last axis."""
    return np.stack([numbers[..., i].round(n) for i, n in enumerate(places)], axis=-1)
