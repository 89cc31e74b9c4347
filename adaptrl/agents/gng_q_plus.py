"""GNG-Q+ (Baumann, Klerx and Kleine Büning, Algorithm 2)."""

from typing import NamedTuple, Protocol

from adaptrl.agents.gng.hooks import compiled_gng
from adaptrl.agents.gng.network import GngSettings, Network
from adaptrl.agents.gng.neurons import EpisodeEnd, end_episode
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, NonNegative

REVISION = 1


class Refinement(Protocol):
    """The hook that adds a neuron when the errors call for one."""

    def refine(self, network: Network, rng: Rng) -> None:
        """Add one neuron, with `network.clone`, and connect it."""


@compiled
class Cloning(NamedTuple):
    """Section 4.4: clone the neuron with the highest error, and perturb both."""

    perturbation: float
    inherit_visits: bool

    def refine(self, network: Network, rng: Rng) -> None:
        edges, original = network.edges, network.worst()
        clone = network.clone(original, self.inherit_visits)
        for neuron in original, clone:
            for i in range(len(network.positions)):
                network.positions[i, neuron] += rng.uniform(-self.perturbation, self.perturbation)
        for place in range(edges.degrees[original]):
            edges.connect(clone, edges.links[original, place].neuron)
        edges.connect(clone, original)


@compiled_gng
class GngQPlus(NamedTuple):
    """Q(λ) on a neural gas that moves and clones the neurons whose policy keeps changing."""

    network: Network
    refinement: Refinement
    insert_every: int  # λ_insert
    move_rate: float  # ε_b
    move_threshold: float  # Δ
    forget_errors: bool
    hook: EpisodeEnd | None

    def predict(self, state: State, values: Array) -> None:
        self.network.predict(state, values)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return self.network.choose(state, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Update Q, and record the transition as a connection (section 4.3)."""
        network, status = self.network, self.network.status[0]
        neuron = status.winner
        error = network.update(state, action, reward, next_state, terminal, learning)
        if learning:
            network.edges.age(neuron)
            if status.winner != neuron:
                network.edges.connect(neuron, status.winner)
        return error

    def finish(self, learning: bool, rng: Rng) -> None:
        if learning:
            self.network.settle_errors()
            self.adapt()
            self.network.remove_dead()
            end_episode(self.hook, self.network, rng)
            self.refine(rng)

    def adapt(self) -> None:
        """Move each neuron with an unsettled policy towards the centroid of its regional states."""
        network = self.network
        for neuron in range(network.size()):
            if network.errors[neuron] > self.move_threshold and network.visited[neuron] > 0:
                network.move_towards_centroid(neuron, neuron, self.move_rate)

    def refine(self, rng: Rng) -> None:
        """Add a neuron if λ_insert episodes have passed and the errors call for one."""
        network, status = self.network, self.network.status[0]
        status.waited += 1
        if status.waited < self.insert_every:
            return
        needed = network.needs_refinement()
        if needed:
            self.refinement.refine(network, rng)
        if needed or self.forget_errors:
            network.errors.fill(0.0)
            status.waited = 0


class Settings(GngSettings):
    """The settings of GNG-Q+, which is Q(λ) on a growing neural gas.

    Derive from it to replace one part of the agent, by overriding `episode_end`, `interpolation`
    or `refinement`. conf/agent/gng_q_plus.yaml and _q_lambda.yaml explain each setting, and
    docs/hooks.md has examples.
    """

    move_threshold: NonNegative
    perturbation: Fraction
    inherit_visits: bool
    forget_errors: bool

    def refinement(self) -> Refinement:
        """The part that adds a neuron: by default, a clone of the one with the highest error.

        Its `refine(network, rng)` works on the agent's internals, so unlike the other hooks it may
        change between releases.
        """
        return Cloning(self.perturbation, self.inherit_visits)

    def build(self, space: Space, rng: Rng) -> GngQPlus:
        return GngQPlus(
            network=self.network(space, rng),
            refinement=self.refinement(),
            insert_every=self.insert_every,
            move_rate=self.move_rate,
            move_threshold=self.move_threshold,
            forget_errors=self.forget_errors,
            hook=self.episode_end(),
        )
