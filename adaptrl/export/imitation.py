"""Teaching neurons to act like the agent, by Ross, Gordon and Bagnell's DAgger.

The first examples come from the agent's own episodes. Each controller then adds the states that it
has met itself, with the agent's labels there. So the next one learns to recover from its mistakes.
"""

from collections.abc import Sequence

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.controller import Controller
from adaptrl.export.episodes import Arena, Episode
from adaptrl.export.fitting import Examples, Fit, Neurons
from adaptrl.export.outputs import FixedActions, LinearLaws, OutputKind
from adaptrl.export.regions import MAX_COST

DIGITS = 3  # of a controller's numbers, relative to the spread of the states
FAR = 30  # a state that lies more spreads than this from the mean is left out
SAMPLE_SIZE = 10_000  # examples in one fit
REMEMBERED_CONTROLLERS = 20  # the examples of older ones are dropped

# The agent's examples weigh 1 together, and so do the latest controller's. All traps together
# weigh at most 1.
AGEING = 0.8  # the factor on the weight of a controller's examples with each later controller
MAX_TRAP_WEIGHT = 0.02  # of one example from `_add_traps`


class Imitation:
    """Collects states with the agent's labels, and fits neurons to them."""

    def __init__(self, arena: Arena, agent_episodes: Sequence[Episode]) -> None:
        self.arena = arena
        self.rng = np.random.default_rng(0)
        states = np.concatenate([episode.states for episode in agent_episodes])
        self.mean = states.mean(axis=0)
        # The range counts too, or else a rare flag would look huge.
        spread = np.maximum(states.std(axis=0), np.ptp(states, axis=0) / 10)
        self.spread = np.where(spread > 1e-6 * np.abs(self.mean), spread, 1.0)
        labels = np.concatenate([arena.labels(episode) for episode in agent_episodes])
        self.output_kind: OutputKind
        if arena.interface.space.has_real_actions:
            self.output_kind = LinearLaws(self._standardised(states), labels)
        else:
            self.output_kind = FixedActions(labels)
        self._agent_examples = self._examples(states, labels)
        self._controller_examples: list[Examples] = []  # the latest first
        self._traps: list[Examples] = []

    def learn_from(self, controller: Controller, episodes: Sequence[Episode]) -> None:
        """Add the states that a controller has met as examples, each once for an episode."""
        by_episode = []
        for episode in episodes:
            states, first_visits, visits = np.unique(
                episode.states, axis=0, return_index=True, return_counts=True
            )
            by_episode.append((states, self.arena.labels(episode)[first_visits], visits > 1))
        states, labels, is_revisited = _concatenated(by_episode)
        self._controller_examples.insert(0, self._examples(states, labels))
        del self._controller_examples[REMEMBERED_CONTROLLERS:]
        if controller.gains is None and is_revisited.any():
            self._add_traps(controller, states[is_revisited], labels[is_revisited])

    def _add_traps(self, controller: Controller, states: Array, values: Array) -> None:
        """Give the highest cost, in all later fits, to wrong actions in states that were revisited.

        By the agent's values a move into a wall loses one step, as the agent would then go on. But
        a controller repeats that move for ever.
        """
        taken = controller.actions[controller.nearest(states)]
        is_wrong = taken != values.argmax(axis=1)
        costs = self.output_kind.targets(values)
        costs[is_wrong, taken[is_wrong]] = MAX_COST
        self._traps.append(Examples(self._standardised(states), costs, np.ones(len(states))))

    def fitted(self, neurons: Neurons | None, size: int) -> Neurons:
        """Fit `size` neurons to a new sample of the examples, starting from `neurons` if given."""
        fit = Fit(self.output_kind, self._sample(), self.rng)
        return fit.improved(neurons or fit.first_neuron(), size)

    def _standardised(self, states: Array) -> Array:
        return np.asarray((states - self.mean) / self.spread)

    def _examples(self, states: Array, labels: Array) -> Examples:
        shares = np.full(len(states), 1 / len(states))
        return Examples(self._standardised(states), self.output_kind.targets(labels), shares)

    def _sample(self) -> Examples:
        """Some of the examples, drawn by their weights."""
        parts = [self._agent_examples]
        for age, examples in enumerate(self._controller_examples):
            parts.append(examples._replace(shares=examples.shares * AGEING**age))
        trap_count = sum(len(traps.states) for traps in self._traps)
        for traps in self._traps:
            trap_weight = min(1 / trap_count, MAX_TRAP_WEIGHT)
            parts.append(traps._replace(shares=traps.shares * trap_weight))
        states, targets, weights = _concatenated(parts)
        weights[np.abs(states).max(axis=1) > FAR] = 0
        draws = self.rng.multinomial(SAMPLE_SIZE, weights / weights.sum())
        arrays = states, targets, draws / SAMPLE_SIZE
        return Examples(*(array[draws > 0].astype(np.float32) for array in arrays))

    def controller(self, neurons: Neurons) -> Controller:
        """The neurons in the env's units, rounded as the files will have them."""
        magnitudes = np.floor(np.log10(self.spread)).astype(int)
        positions = self.mean + neurons.regions.positions * self.spread
        positions = _rounded(positions, DIGITS - 1 - magnitudes)
        weights = np.abs(neurons.regions.weights).round(DIGITS) / self.spread
        weights = np.array([float(f"{weight:.{DIGITS}g}") for weight in weights])
        bounds = self.arena.interface.space.encoding.bounds
        if not bounds:  # the actions are discrete
            order = np.argsort(neurons.outputs, kind="stable")
            return Controller(weights, positions[order], neurons.outputs[order])

        # A fitted law maps standardised states to actions from -1 to 1.
        low, high = np.array(bounds)
        half_range = (high - low) / 2
        constants, slopes = neurons.outputs[:, 0], neurons.outputs[:, 1:]
        at_position = constants + np.einsum("ni,nij->nj", self._standardised(positions), slopes)
        narrowest = min(half_range[half_range > 0], default=1)
        action_places = DIGITS - int(np.floor(np.log10(narrowest)))
        actions = np.round(low + half_range * (1 + at_position), action_places)
        gains = np.swapaxes(slopes * half_range / self.spread[:, None], 1, 2)
        return Controller(weights, positions, actions, _rounded(gains, action_places + magnitudes))


def _concatenated(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    """Join the first arrays of all tuples, then their second arrays, and so on."""
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _rounded(numbers: Array, places: Array) -> Array:
    """Round `numbers[..., i]` to `places[i]` decimal places."""
    return np.stack([numbers[..., i].round(n) for i, n in enumerate(places)], axis=-1)
