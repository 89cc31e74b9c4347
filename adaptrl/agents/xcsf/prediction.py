"""How classifiers compute their predictions: the hook for one, and the store for all."""

from typing import NamedTuple, Protocol, Self

from adaptrl.agents.xcsf.deletion import PerSlot
from adaptrl.core.arrays import Array, Record, State, resized
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng


class Predictor(Protocol):
    """One classifier's prediction function. All that it learns lies in its `row` of numbers."""

    def size(self) -> int:
        """The length of a row."""

    def start(self, row: Array) -> None:
        """Prepare a new classifier's row, which holds zeros or a copy of its parent's."""

    def predict(self, row: Array, state: State) -> float:
        """The prediction at a state."""

    def update(self, row: Array, state: State, error: float) -> None:
        """Learn from `error`, which is the target minus the prediction at that state."""


class Predictors(Protocol):
    """The prediction functions of all classifiers. A slot is a classifier's place in the arrays.

    A classifier's gene is a number that chooses the form of its function, and that the GA evolves.
    With tile coding, it stands for a pair of tilings and resolution. Other functions have gene 0.
    """

    def draw_gene(self, rng: Rng) -> int:
        """A gene for a covering classifier."""

    def mutate_gene(self, gene: int, rate: float, rng: Rng) -> int:
        """An offspring's gene, given its parent's and the mutation rate μ."""

    def create(self, slot: int, classifier: Record, like: State) -> None:
        """Give a new classifier zero weights. Of the state `like`, only the length is used."""

    def inherit(self, slot: int, parent: int, like: State) -> None:
        """Make a new classifier predict as its parent does."""

    def move(self, old: int, new: int) -> None:
        """Move a classifier's prediction function from slot `old` to slot `new`."""

    def predict(self, slot: int, state: State) -> float:
        """The prediction at a state that the classifier matches."""

    def extrapolate(self, slot: int, state: State) -> float:
        """The prediction at any state."""

    def update(self, slot: int, state: State, target: float) -> float:
        """Move the prediction towards the target, and return the error before."""

    def measure(self, classifiers: Array, sizes: Array) -> None:
        """Write what an episode's row records of the functions, such as the mean resolution."""

    def has_room(self, newcomers: int) -> bool:
        """Whether there is room for the weights of `newcomers` more classifiers."""

    def with_room(self, size: int, slots: int, newcomers: int) -> Self:
        """A copy of the first `size` functions, in `slots` slots, with room for `newcomers`.

        Not compiled.
        """


@compiled
class Rows(NamedTuple):
    """The `Predictors` of classifiers that each keep a row for a `Predictor`."""

    weights: PerSlot
    function: Predictor

    def draw_gene(self, rng: Rng) -> int:
        return 0

    def mutate_gene(self, gene: int, rate: float, rng: Rng) -> int:
        return gene

    def create(self, slot: int, classifier: Record, like: State) -> None:
        self.weights[slot].fill(0.0)
        self.function.start(self.weights[slot])

    def inherit(self, slot: int, parent: int, like: State) -> None:
        self.move(parent, slot)
        self.function.start(self.weights[slot])

    def move(self, old: int, new: int) -> None:
        for i in range(self.weights.shape[1]):
            self.weights[new, i] = self.weights[old, i]

    def predict(self, slot: int, state: State) -> float:
        return float(self.function.predict(self.weights[slot], state))

    def extrapolate(self, slot: int, state: State) -> float:
        return self.predict(slot, state)

    def update(self, slot: int, state: State, target: float) -> float:
        error = target - self.predict(slot, state)
        self.function.update(self.weights[slot], state, error)
        return error

    def measure(self, classifiers: Array, sizes: Array) -> None:
        pass

    def has_room(self, newcomers: int) -> bool:
        return True

    def with_room(self, size: int, slots: int, newcomers: int) -> Self:
        return self._replace(weights=resized(self.weights[:size], slots))
