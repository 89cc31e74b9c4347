"""XCSF's population [P], with its match set [M] and action set [A]: matching, insertion, deletion.

A classifier is a record, whose condition is one closed interval a dimension.
`gene` is whatever else the predictor lets evolve, such as t and r.
"""

import math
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
    """An array of `count` zeroed classifiers."""
    return records(
        count,
        lower=(float, (dims,)),
        upper=(float, (dims,)),
        fitness=float,  # of all its copies together
        action=np.int32,
        numerosity=np.int32,  # its copies, or microclassifiers
        error=float,
        set_size=float,  # its estimate of the size of its action sets
        experience=int,  # its updates
        timestamp=int,  # when the GA last ran on an action set that held it
        gene=int,
    )


@kernel
def matches(classifier: Record, state: State) -> bool:
    """Whether a classifier's condition contains a state."""
    inside = True
    for i in range(len(state)):  # without branches; see `Population.match`
        inside &= (classifier.lower[i] <= state[i]) & (state[i] <= classifier.upper[i])
    return inside


@kernel
def includes(general: Record, specific: Record) -> bool:
    """Whether `general` has the action and gene of `specific`, and contains its condition."""
    if general.action != specific.action or general.gene != specific.gene:
        return False
    for i in range(len(general.lower)):
        if specific.lower[i] < general.lower[i] or general.upper[i] < specific.upper[i]:
            return False
    return True


@compiled
class Population(NamedTuple):
    """The classifiers, each in a numbered slot, with an index that makes matching fast."""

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
        """The number of macroclassifiers."""
        return int(self.counts[0].classifiers)

    def words(self) -> int:
        """How many words of a bit set are in use."""
        return (self.size() + WORD - 1) // WORD

    def candidates(self, point: State | Array, word: int) -> np.uint64:
        """One word of the bit set of the classifiers that match a point, or nearly do."""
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
                bits &= bits - ONE  # clears that bit
                classifier = self.classifiers[slot]
                # Always written, but counted only on a match. Branches here cost about 5% of a run.
                self.members[classifier.action, self.sizes[classifier.action]] = slot
                self.sizes[classifier.action] += matches(classifier, state)

    def prediction_sums(
        self, state: State, action: int, predictor: Predictors
    ) -> tuple[float, float]:
        """The numerator and denominator of equation 2. It leaves [M] as learning needs it."""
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
        nearest, least = -1, np.inf
        for slot in range(self.size()):
            classifier = self.classifiers[slot]
            if classifier.action == action:
                distance = 0.0
                for i in range(len(state)):
                    gap = max(classifier.lower[i] - state[i], state[i] - classifier.upper[i], 0.0)
                    distance += gap * gap
                if distance < least:
                    nearest, least = slot, distance
        return nearest

    def find_identical(self, newcomer: Record) -> int:
        """The slot of a classifier with the same condition, action and gene, or -1."""
        for word in range(self.words()):
            bits = self.candidates(newcomer.lower, word) & self.candidates(newcomer.upper, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                classifier = self.classifiers[slot]
                if includes(newcomer, classifier) and includes(classifier, newcomer):
                    return slot
        return -1

    def insert(self, newcomer: Record) -> int:
        """Add a classifier with a numerosity of 1, and return its slot."""
        slot = self.size()
        self.counts[0].classifiers += 1
        self.classifiers[slot] = newcomer
        self.classifiers[slot].numerosity = 0
        self.add_copies(slot, 1)
        self.toggle_index(slot)
        return slot

    def add_copies(self, slot: int, copies: int) -> None:
        """Change a classifier's numerosity by `copies`, which may be negative."""
        self.classifiers[slot].numerosity += copies
        self.counts[0].microclassifiers += copies
        self.deletion.note(slot, self.classifiers[slot])

    def toggle_index(self, slot: int) -> None:
        """Enter a classifier into `touching`, or take it out if it is there."""
        classifier = self.classifiers[slot]
        word = slot // WORD
        bit = ONE << np.uint64(slot % WORD)
        for i in range(len(classifier.lower)):
            first, last = int(classifier.lower[i] * BINS), int(classifier.upper[i] * BINS)
            for piece in range(first, last + 1):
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
                if member != slot:
                    self.members[row, kept] = slot if member == last else member
                    kept += 1
            self.sizes[row] = kept
        self.toggle_index(slot)
        if slot != last:
            self.toggle_index(last)
            self.classifiers[slot] = self.classifiers[last]
            self.toggle_index(slot)
            self.deletion.note(slot, self.classifiers[slot])
        self.counts[0].classifiers = last

    def with_slots(self, slots: int) -> Self:
        """A copy with room for `slots` classifiers. Not compiled."""
        return resize(self, slots=slots, words=math.ceil(slots / WORD), blocks=slots // BLOCK + 1)

    def indices_fit(self) -> bool:
        size = self.size()
        slots = len(self.classifiers)
        rules = self.classifiers[:size]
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
    """An empty population of at most `max_size` microclassifiers. It has no slots yet."""
    return Population(
        classifiers=new_classifiers(0, dims),
        counts=records(1, classifiers=int, microclassifiers=int),
        touching=zeros((dims, BINS + 1, 0), np.uint64),
        members=zeros((actions + 1, 0), np.uint32),
        sizes=zeros(actions + 1, int),
        deletion=deletion,
        max_size=max_size,
    )
