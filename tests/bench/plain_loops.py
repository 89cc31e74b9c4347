"""Each piece of hand-emitted vector code against a plain loop, in a whole agent's step."""

import re
import shutil
import statistics
import tempfile
from pathlib import Path

import ours
from tables import head, row

ROOT = Path(__file__).parents[2]

SPREAD = """
@kernel
def spread(weights, start, shape, cell, k, change):
    low = high = cell
    for i in range(len(cell)):
        low = put(low, i, max(cell[i] - k + 1, 0))
        high = put(high, i, min(cell[i] + k, shape[i]))
    last, per_cell, row, done = len(cell) - 1, 1.0 / k, low, False
    while not done:
        shared = 1.0
        for i in range(last):
            shared *= (k - abs(row[i] - cell[i])) * per_cell
        at = start + flat_index(row, shape) - low[last]
        for column in range(low[last], high[last]):
            share = (k - abs(column - cell[last])) * (per_cell * change)
            weights[np.uint64(at + column)] += share * shared
        row, done = next_row(row, low, high)
"""
NEAREST = """
@kernel
def nearest_neuron(positions, neurons, state, excluded):
    winner, shortest = 0, np.inf
    for neuron in range(neurons):
        distance = 0.0
        for i in range(len(state)):
            gap = positions[i, neuron] - state[i]
            distance += gap * gap
        if distance < shortest and neuron != excluded:
            winner, shortest = neuron, distance
    return winner
"""
VOTES = """
@kernel
def _all_votes(hook, deletion, voters, microclassifiers):
    mean, all_votes = deletion.fitness[: len(voters)].sum() / microclassifiers, 0.0
    crowding, unfitness, votes = deletion.crowding, deletion.unfitness, deletion.votes
    for slot in range(len(voters)):
        shortfall = unfitness[slot] * mean
        votes[slot] = crowding[slot] * (shortfall if shortfall * deletion.fraction > 1 else 1.0)
    for block in range(0, len(voters), BLOCK):
        deletion.block_votes[block // BLOCK] = votes[block : min(block + BLOCK, len(voters))].sum()
        all_votes += deletion.block_votes[block // BLOCK]
    return all_votes
"""
# With one lane, vector code is a plain loop.
ONE_LANE = """
@kernel
def load(array, start, count):
    return array[np.uint64(start)]
@kernel
def store(array, start, count, value):
    array[np.uint64(start)] = value
@kernel
def ramp(start, step):
    return start
@kernel
def total(value):
    return value
WIDTH = 1
"""
BLOCKS = """
@kernel
def sum_blocks(block, weights, starts, sums):
    a = b = c = d = np.float32(0)
    for n in range(len(starts)):
        at = starts[n]
        a, b, c, d = a + weights[at], b + weights[at + 1], c + weights[at + 2], d + weights[at + 3]
    sums[0], sums[1], sums[2], sums[3] = a, b, c, d
@kernel
def add_to_blocks(block, weights, starts, changes, factors):
    for n in range(len(starts)):
        for i in range(4):
            weights[starts[n] + i] += factors[n] * changes[i]
"""
# The piece, the file to whose end its plain version goes, and work that uses it.
PIECES = [
    ("`spread`", "agents/tiles.py", SPREAD, "env=maze3 agent=xcsf_rtc", 2000),
    ("`deletion_vote`", "agents/xcsf/deletion.py", VOTES, "env=maze3 agent=xcsf_rtc", 2000),
    ("`nearest_neuron`", "agents/gng/network.py", NEAREST, "env=acrobot agent=gng_q_plus", 20000),
    ("Fourier features", "agents/fourier.py", ONE_LANE, "env=mountain_car agent=fourier", 2000),
    (
        "Blocks of weights",
        "agents/random_tilings.py",
        BLOCKS,
        "env=mountain_car agent=multiscale",
        500,
    ),
]


def vectors():
    head("Vector code", "Work", "Gain in steps/s over a plain loop")
    for name, file, plain, line, episodes in PIECES:
        with tempfile.TemporaryDirectory() as copy:
            for part in ours.PARTS:
                skipped = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / part, Path(copy, part), ignore=skipped)
            path = Path(copy, "adaptrl", file)
            text = path.read_text(encoding="utf-8")
            assert all(re.search(rf"\b{n}\b", text) for n in re.findall(r"def (\w+)", plain))
            imports = "import numpy as np\nfrom adaptrl.core.jit import kernel\n"
            path.write_text(text + imports + plain, encoding="utf-8")
            gains = []
            for seed in range(5):
                vector, loop = (ours.rate_in(own, line, episodes, seed) for own in (ROOT, copy))
                gains.append(vector["rate"] / loop["rate"])
            row(name, f"`{line}`", f"{statistics.median(gains):.2f}×")
