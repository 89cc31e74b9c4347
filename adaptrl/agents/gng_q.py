"""GNG-Q, the predecessor of GNG-Q+ (Baumann, Klerx and Kleine Büning, Algorithm 1)."""

from typing import NamedTuple

from adaptrl.agents.gng.hooks import compiled_gng
from adaptrl.agents.gng.network import GngSettings, Network
from adaptrl.agents.gng.neurons import EpisodeEnd, end_episode
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import Space
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Probability

REVISION = 1


@compiled_gng
class GngQ(NamedTuple):
    """Q-learning on a neural gas that inserts a neuron every λ_insert steps."""

    network: Network
    insert_every: int  # λ_insert, in steps
    move_rate: float  # ε_b
    neighbour_move_rate: float  # ε_n
    stopping_rule: bool
    hook: EpisodeEnd | None

    def still_adapts(self) -> bool:
        """Whether neurons still move and are inserted: always, or while Σ error(n) > |N|."""
        return not self.stopping_rule or self.network.needs_refinement()

    def predict(self, state: State, values: Array) -> None:
        self.network.predict(state, values)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return self.network.choose(state, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Connect the two neurons nearest to the state, update Q, and refine now and then."""
        network, status = self.network, self.network.status[0]
        if learning:
            network.edges.age(status.winner)
            network.edges.connect(status.winner, network.nearest(state, status.winner))
        error = network.update(state, action, reward, next_state, terminal, learning)
        if learning:
            status.waited = (status.waited + 1) % self.insert_every
            if status.waited == 0 and self.still_adapts():
                self.insert()
                status.winner = network.nearest(next_state)
        return error

    def insert(self) -> None:
        """Insert a neuron midway between the worst one and its worst neighbour (Fritzke)."""
        network, edges, errors = self.network, self.network.edges, self.network.errors
        worst = network.worst()
        edges.prune(worst)
        neighbour = -1
        for place in range(edges.degrees[worst]):
            candidate = edges.links[worst, place].neuron
            if neighbour < 0 or errors[candidate] > errors[neighbour]:
                neighbour = candidate
        if neighbour < 0:
            return
        errors[worst] /= 2
        errors[neighbour] /= 2
        new = network.clone(worst, True)
        for i in range(len(network.positions)):
            network.positions[i, new] = (
                network.positions[i, worst] + network.positions[i, neighbour]
            ) / 2
        edges.disconnect(worst, neighbour)
        for end in worst, neighbour:
            edges.connect(new, end)

    def finish(self, learning: bool, rng: Rng) -> None:
        if learning:
            if self.still_adapts():
                self.adapt()
            self.network.remove_dead()
            end_episode(self.hook, self.network, rng)

    def adapt(self) -> None:
        """Move each neuron, and its neighbours a little, towards its regional states' centroid."""
        network, edges = self.network, self.network.edges
        for neuron in range(network.size()):
            if network.visited[neuron] > 0:
                edges.prune(neuron)
                network.move_towards_centroid(neuron, neuron, self.move_rate)
                for place in range(edges.degrees[neuron]):
                    neighbour = edges.links[neuron, place].neuron
                    network.move_towards_centroid(neighbour, neuron, self.neighbour_move_rate)


class Settings(GngSettings):
    """The settings of GNG-Q, which conf/agent/gng_q.yaml explains."""

    neighbour_move_rate: Probability
    stopping_rule: bool = True

    def build(self, space: Space, rng: Rng) -> GngQ:
        return GngQ(
            self.network(space, rng),
            self.insert_every,
            self.move_rate,
            self.neighbour_move_rate,
            self.stopping_rule,
            self.episode_end(),
        )
