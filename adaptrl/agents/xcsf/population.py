"""XCSF's population [P], with its match set [M] and action set [A]: matching, insertion, deletion.

A classifier is a record, whose condition is one closed interval a dimension.
`gene` is whatever else the predictor lets evolve, such as t and r.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from adaptrl.agents.xcsf.deletion import BLOCK, Deletion, PerSlot
from adaptrl.agents.xcsf.prediction import Predictors
from adaptrl.core.arrays import Array, Grows, Record, State, records, resize, within, zeros
from adaptrl.core.jit import compiled, kernel, lowest_bit
from adaptrl.core.rng import Rng

BINS = 64  # slices of each axis, by which conditions are indexed
WORD = 64  # slots to a word of a bit set
ONE = np.uint64(1)


def new_classifiers(count: int, dims: int) -> Array:
    return records(
        count, lower=(float, (dims,)), upper=(float, (dims,)), fitness=float, action=np.int32,
        numerosity=np.int32, error=float, set_size=float, experience=int, timestamp=int, gene=int,
    )  # fmt: skip


@kernel
def matches(classifier: Record, state: State) -> bool:
    inside = True
    for i in range(len(state)):
        inside &= (classifier.lower[i] <= state[i]) & (state[i] <= classifier.upper[i])
    return inside


@kernel
def includes(general: Record, specific: Record) -> bool:
    """Whether `general` has the action and gene of `specific`, and contains its condition."""
    same = bool(general.action == specific.action and general.gene == specific.gene)
    for i in range(len(general.lower)):
        same &= general.lower[i] <= specific.lower[i] and specific.upper[i] <= general.upper[i]
    return same


@compiled
class Population(NamedTuple):
    classifiers: PerSlot  # the first `size()` slots are in use
    counts: Array  # one record: classifiers and microclassifiers
    # For each axis and each of its slices, a bit set of the conditions that reach into it.
    touching: Annotated[Array, Grows(None, None, "words")]
    members: Annotated[Array, Grows(None, "slots")]  # [M] by action, then [A]
    sizes: Array  # how many of each row of `members` count
    deletion: Deletion
    max_size: int  # N

    def scratch(self) -> tuple[Array, ...]:
        return self.members, self.sizes

    def size(self) -> int:
        return int(self.counts[0].classifiers)

    def words(self) -> int:
        return (self.size() + WORD - 1) // WORD

    def candidates(self, point: State | Array, word: int) -> np.uint64:
        """The bits of all classifiers that match a point, and of a few that nearly do."""
        bits = self.touching[0, int(point[0] * BINS), word]
        for i in range(1, len(point)):
            bits &= self.touching[i, int(point[i] * BINS), word]
        return np.uint64(bits)

    def match(self, state: State) -> None:
        """Form the match set [M]."""
        for action in range(len(self.sizes) - 1):
            self.sizes[action] = 0
        for word in range(self.words()):
            bits = self.candidates(state, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                classifier = self.classifiers[slot]
                # Written always and counted only on a match, to spare a branch.
                self.members[classifier.action, self.sizes[classifier.action]] = slot
                self.sizes[classifier.action] += matches(classifier, state)

    def weigh(self, state: State, action: int, predictor: Predictors) -> tuple[float, float]:
        """The two sums of equation 2. It forms no match set, as learning may still need its own."""
        weighted = fitness = 0.0
        for word in range(self.words()):
            bits = self.candidates(state, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                classifier = self.classifiers[slot]
                if classifier.action == action and matches(classifier, state):
                    weighted += predictor.predict(slot, state) * classifier.fitness
                    fitness += classifier.fitness
        return weighted, fitness

    def choose_action_set(self, action: int) -> None:
        """Form the action set [A] from the match set."""
        self.sizes[-1] = self.sizes[action]
        for n in range(self.sizes[action]):
            self.members[-1, n] = self.members[action, n]

    def nearest(self, state: State, action: int) -> int:
        """The classifier for `action` whose condition is nearest to a state, or -1."""
        found, least = -1, np.inf
        for slot in range(self.size()):
            classifier = self.classifiers[slot]
            if classifier.action == action:
                distance = 0.0
                for i in range(len(state)):
                    gap = max(classifier.lower[i] - state[i], state[i] - classifier.upper[i], 0.0)
                    distance += gap * gap
                if distance < least:
                    found, least = slot, distance
        return found

    def twin(self, newcomer: Record) -> int:
        """The slot of a classifier with the same rule, or -1."""
        for word in range(self.words()):
            bits = self.candidates(newcomer.lower, word) & self.candidates(newcomer.upper, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                other = self.classifiers[slot]
                if includes(newcomer, other) and includes(other, newcomer):
                    return slot
        return -1

    def insert(self, newcomer: Record) -> int:
        slot = self.size()
        self.counts[0].classifiers += 1
        self.classifiers[slot] = newcomer
        self.classifiers[slot].numerosity = 0
        self.add_copies(slot, 1)
        self.toggle_index(slot)
        return slot

    def add_copies(self, slot: int, copies: int) -> None:
        self.classifiers[slot].numerosity += copies
        self.counts[0].microclassifiers += copies
        self.deletion.note(slot, self.classifiers[slot])

    def toggle_index(self, slot: int) -> None:
        classifier = self.classifiers[slot]
        word, bit = slot // WORD, ONE << np.uint64(slot % WORD)
        for i in range(len(classifier.lower)):
            for piece in range(
                int(classifier.lower[i] * BINS), int(classifier.upper[i] * BINS) + 1
            ):
                self.touching[i, piece, word] ^= bit

    def trim(self, size: int, predictor: Predictors, rng: Rng) -> None:
        """Delete microclassifiers until at most `size` are left."""
        while self.counts[0].microclassifiers > size:
            voters = self.classifiers[: self.size()]
            slot = self.deletion.choose(voters, self.counts[0].microclassifiers, rng)
            self.add_copies(slot, -1)
            if self.classifiers[slot].numerosity == 0:
                self.remove(slot)
                predictor.move(self.size(), slot)

    def remove(self, slot: int) -> None:
        """Take a classifier out of all sets, and give its slot to the last one."""
        last = self.size() - 1
        for row in range(len(self.sizes)):
            kept = 0
            for n in range(self.sizes[row]):
                member = self.members[row, n]
                self.members[row, kept] = slot if member == last else member
                kept += member != slot
            self.sizes[row] = kept
        self.toggle_index(slot)
        if slot != last:
            self.toggle_index(last)
            self.classifiers[slot] = self.classifiers[last]
            self.toggle_index(slot)
            self.deletion.note(slot, self.classifiers[slot])
        self.counts[0].classifiers = last

    def with_slots(self, slots: int) -> Self:
        return resize(self, slots=slots, words=-(-slots // WORD), blocks=slots // BLOCK + 1)

    def indices_fit(self) -> bool:
        size, slots, rules = self.size(), len(self.classifiers), self.classifiers[: self.size()]
        indexed = np.bitwise_or.reduce(self.touching, axis=(0, 1))
        return (
            0 <= size <= slots <= min(len(indexed) * WORD, len(self.deletion.block_votes) * BLOCK)
            and int.from_bytes(indexed.tobytes(), "little") == 2**size - 1
            and within(rules["action"], 0, len(self.sizes) - 2)
            and within(rules["lower"], 0, rules["upper"])
            and within(rules["upper"], 0, 1)
            and within(rules["numerosity"], 1, self.max_size)
            and rules["numerosity"].sum() == self.counts[0].microclassifiers
            and within(self.sizes, 0, size)
            and all(
                within(row[:n], 0, size - 1)
                for row, n in zip(self.members, self.sizes, strict=True)
            )
        )


def new_population(dims: int, actions: int, max_size: int, deletion: Deletion) -> Population:
    return Population(
        classifiers=new_classifiers(0, dims),
        counts=records(1, classifiers=int, microclassifiers=int),
        touching=zeros((dims, BINS + 1, 0), np.uint64),
        members=zeros((actions + 1, 0), np.uint32),
        sizes=zeros(actions + 1, int),
        deletion=deletion,
        max_size=max_size,
    )
