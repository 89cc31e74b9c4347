"""The neurons: their positions, Q-vectors, errors and regional states."""

from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np

from adaptrl.agents.gng.edges import Edges, PerNeuron, new_edges
from adaptrl.agents.gng.interpolation import Blend, Interpolation, Winner, new_blend
from adaptrl.agents.gng.neurons import MAX_ADDED, MIN_NEURONS, EpisodeEnd, Neurons
from adaptrl.agents.q_lambda import QLambda, QLambdaSettings
from adaptrl.core.agent import T, with_hooks
from adaptrl.core.arrays import Array, Grows, State, records, resize, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, copy_into, kernel
from adaptrl.core.jit.simd import WIDTH, least, load, ramp, where_less
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction, Probability

NEGLIGIBLE = 1e-100


@kernel
def nearest_neuron(positions: Array, neurons: int, state: State, excluded: int) -> int:
    """nn(s): the first of the nearest neurons. Each SIMD lane searches every WIDTH-th neuron."""
    shortest, winners = ramp(np.inf, 0.0), ramp(0.0, 0.0)
    for first in range(0, neurons, WIDTH):
        numbers = ramp(first, 1.0)
        distances = where_less(numbers, neurons, 0.0, np.inf)  # spare room is infinitely far
        if excluded >= 0:
            off = numbers - excluded
            distances = where_less(off * off, 0.5, np.inf, distances)
        for i in range(len(state)):
            gaps = load(positions[i], first, WIDTH) - state[i]
            distances = distances + gaps * gaps
        winners = where_less(distances, shortest, numbers, winners)
        shortest = where_less(distances, shortest, distances, shortest)
    return int(least(where_less(least(shortest), shortest, np.inf, winners)))


def _with_operations(cls: type[T]) -> type[T]:
    """Compile a class with the methods of `Neurons`, which a NamedTuple cannot inherit."""
    return compiled(with_hooks(cls, Neurons))


@_with_operations
class Network(NamedTuple):
    """A growing neural gas whose neurons' regions are the abstract states of a Q(λ) table."""

    positions: Annotated[Array, Grows(None, "neurons")]  # by columns, for the vectorised search
    errors: PerNeuron  # in units of `error_unit`
    visited: PerNeuron  # how many regional states each neuron has in this episode
    visited_sums: PerNeuron  # their sum, which is all that the centroid needs
    # One record. `neurons`: how many there are; `winner`: the nearest to the state seen last;
    # `waited`: time since the last insertion; `error_unit`: shrinks, instead of every error.
    status: Array
    edges: Edges
    table: QLambda
    blend: Blend | Winner
    error_decay: float  # β
    spare: int  # the neurons that a hook may add

    def size(self) -> int:
        """The number of neurons."""
        return int(self.status[0].neurons)

    def nearest(self, state: State, excluded: int = -1) -> int:
        """The neuron nearest to a state, other than `excluded`."""
        return nearest_neuron(self.positions, self.size(), state, excluded)

    def predict(self, state: State, values: Array) -> None:
        view = self.blend.see(self, state, self.nearest(state), 0)
        copy_into(values, view[0])

    def choose(self, state: State, learning: bool, rng: Rng) -> int:
        """An action for the state seen last."""
        view = self.blend.see(self, state, self.status[0].winner, 0)
        return self.table.choose(view, learning, rng)

    def begin(self, state: State) -> None:
        """Start an episode in `state`."""
        self.table.traces.clear()
        self.status[0].winner = self.nearest(state)

    def update(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool,
    ) -> float:  # fmt: skip
        """Update Q; while learning, also record the regional state and any change of policy."""
        status = self.status[0]
        neuron = status.winner
        status.winner = self.nearest(next_state)
        policy = self.table.policy(neuron)
        next_view = self.blend.see(self, next_state, status.winner, 1)
        view = self.blend.see(self, state, neuron, 0)  # last, as a blend has one set of shares
        error = self.table.update(view, action, reward, next_view, terminal)
        if learning:
            self.visited[neuron] += 1
            for i in range(len(state)):
                self.visited_sums[neuron, i] += state[i]
            status.error_unit *= self.error_decay
            if status.error_unit < NEGLIGIBLE:
                self.settle_errors()
            if self.table.policy(neuron) != policy:
                self.errors[neuron] += 1.0 / status.error_unit
        return error

    def settle_errors(self) -> None:
        """Apply the decay that is owed, so that `errors` holds the true values."""
        unit = self.status[0].error_unit
        self.status[0].error_unit = 1.0
        for neuron in range(self.size()):
            error = self.errors[neuron] * unit
            self.errors[neuron] = error if error > NEGLIGIBLE else 0.0

    def needs_refinement(self) -> bool:
        """Whether the errors call for a new neuron: Σ error(n) > |N|."""
        return bool(self.errors[: self.size()].sum() * self.status[0].error_unit > self.size())

    def worst(self) -> int:
        """The neuron with the highest error."""
        return int(self.errors[: self.size()].argmax())

    def move_towards_centroid(self, neuron: int, region: int, rate: float) -> None:
        """Move `neuron` towards the centroid of the regional states of neuron `region`."""
        for i in range(len(self.positions)):
            centroid = self.visited_sums[region, i] / self.visited[region]
            self.positions[i, neuron] += rate * (centroid - self.positions[i, neuron])

    def copy(self, source: int, target: int, with_visits: bool) -> None:
        """Give neuron `target` the position, error and Q-vector of `source`."""
        for i in range(len(self.positions)):
            self.positions[i, target] = self.positions[i, source]
        self.errors[target] = self.errors[source]
        self.table.copy_region(source, target, with_visits)

    def clone(self, neuron: int, with_visits: bool) -> int:
        """Add a copy of a neuron, without connections."""
        clone = self.size()
        self.status[0].neurons += 1
        self.copy(neuron, clone, with_visits)
        return clone

    def remove_dead(self) -> None:
        """At the end of an episode: drop old connections, isolated neurons and regional states."""
        for neuron in range(self.size()):
            if self.visited[neuron] > 0:
                self.edges.prune(neuron)
                self.visited[neuron] = 0
                self.visited_sums[neuron].fill(0.0)
        for neuron in range(self.size() - 1, -1, -1):
            if self.edges.degrees[neuron] == 0 and self.size() > MIN_NEURONS:
                self.drop(neuron)

    def drop(self, neuron: int) -> None:
        """Remove a neuron that has no connections. The last neuron takes its number."""
        self.status[0].neurons -= 1
        self.copy(self.size(), neuron, True)
        self.edges.renumber(self.size(), neuron)

    def is_full(self) -> bool:
        return self.size() + self.spare >= len(self.errors) or self.edges.is_full(2 * self.spare)

    def grown(self) -> Self:
        """A copy with more room for neurons or connections, whichever is short. Not compiled."""
        room, links = len(self.errors), self.edges.links.shape[1]
        if self.size() + self.spare >= room:
            room = max(2 * room, 4 * WIDTH)
        if self.edges.is_full(2 * self.spare):
            links = 2 * (links + self.spare)
        network = resize(self, neurons=room, links=links)
        return network._replace(table=self.table.with_regions(room))

    def indices_fit(self) -> bool:
        room = len(self.errors)
        return (
            room % WIDTH == 0
            and len(self.table.q) == room * self.table.actions
            and MIN_NEURONS <= self.size() <= room
            and 0 <= self.status[0].winner < room
            and not self.edges.degrees[self.size() :].any()
        )


class GngSettings(QLambdaSettings):
    """The settings that GNG-Q and GNG-Q+ share, and their hooks."""

    insert_every: Count
    max_age: Count
    move_rate: Probability
    error_decay: Fraction

    columns: ClassVar[dict[str, type]] = {"neurons": int}
    mixes_categories: ClassVar[bool] = True
    on_divergence: ClassVar[str] = (
        "set agent.own_rates=true, or lower agent.trace_decay or agent.learning_rate"
    )

    def episode_end(self) -> EpisodeEnd | None:
        """The part that may change the neurons after each learning episode, or None.

        Its `finish(neurons, rng)` gets the network as `Neurons`, once neurons have moved and dead
        ones are gone, and before GNG-Q+ inserts one.
        """
        return None

    def interpolation(self) -> Interpolation | None:
        """The part that blends a state's values from several neurons, or None for the nearest.

        Its `neurons()` returns how many of the nearest take part. `weigh(distances, weights)`
        writes a weight for each, nearest first; only the proportions count.
        """
        return None

    def network(self, space: Space, rng: Rng) -> Network:
        """A new network of two neurons at random positions."""
        status = records(1, neurons=int, winner=int, waited=int, error_unit=float)
        status[0].neurons, status[0].error_unit = MIN_NEURONS, 1.0
        positions = [[rng.random() for _ in range(MIN_NEURONS)] for _ in range(space.dims)]
        return Network(
            positions=np.array(positions),
            errors=zeros(0),
            visited=zeros(0, int),
            visited_sums=zeros((0, space.dims)),
            status=status,
            edges=new_edges(self.max_age),
            table=self.table(0, space.actions),
            blend=new_blend(self.interpolation(), space.actions),
            error_decay=self.error_decay,
            spare=0 if self.episode_end() is None else MAX_ADDED + 1,
        ).grown()
