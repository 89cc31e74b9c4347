"""Checking the scale that was found for an unbounded axis, and replacing one that is far off.

States are taken in windows, of which the first is the one that the scale was found from. A scale
misfits a window if it misses the range of its states by an order of magnitude, strays aside. That
leaves room for all that a better policy does to an ordinary axis, whose scale never changes.
"""

from typing import NamedTuple

from adaptrl.core.arrays import Array, Arrays, Record, records
from adaptrl.core.extremes import Extremes, new_extremes
from adaptrl.core.jit import compiled, kernel

# A window lasts for EPISODES and for LEAST_STEPS, but never for longer than MOST_STEPS.
EPISODES, LEAST_STEPS, MOST_STEPS = 10, 200, 2000
MISFIT = 10.0  # a scale misfits if states lie so many units away, or need a unit that much shorter
SPAN_RANGES = 2.0  # the unit that states need, as a multiple of their range
# The share of all windows so far that must misfit in a row. So a scale that has served for long
# outlasts a passing phase, and changes get ever rarer.
PATIENCE = 0.1


@kernel
def fills_window(episodes: int, states: int) -> bool:
    """Whether so many episodes and states make a whole window."""
    return (episodes >= EPISODES and states >= LEAST_STEPS) or states >= MOST_STEPS


@compiled
class Review(NamedTuple):
    """The check of each axis's scale against one window of states after another."""

    extremes: Extremes  # of the window under way
    window: Array  # one record
    tallies: Array  # a record for each axis

    def is_due(self) -> bool:
        """Whether the window under way is complete."""
        return fills_window(self.window[0].episodes, self.window[0].states)

    def mend(self, axes: Array) -> bool:
        """End the window, and replace each scale that has misfit for long. True if any was."""
        has_changed = False
        for i in range(len(axes)):
            if self.extremes.is_empty(i):  # the axis has bounds
                continue
            axis, tally = axes[i], self.tallies[i]
            least, most = self.extremes.usual_range(i, self.window[0].states)
            if least == most:  # any scale fits a constant as well as another
                continue
            self.judge(axis, tally, least, most)
            if tally.misfits >= PATIENCE * tally.windows:
                axis.middle = (tally.least + tally.most) / 2
                axis.width = SPAN_RANGES * (tally.most - tally.least)
                tally.misfits = 0
                has_changed = True
        self.extremes.clear()
        self.window[0].states = self.window[0].episodes = 0
        return has_changed

    def judge(self, axis: Record, tally: Record, least: float, most: float) -> None:
        """Count a window with this range as one that an axis's scale fits or misfits."""
        if tally.misfits == 0:
            tally.least, tally.most = least, most
        tally.least, tally.most = min(tally.least, least), max(tally.most, most)
        reaches_states = max(most - axis.middle, axis.middle - least) <= MISFIT * axis.width
        # By all the windows in a row, since an axis that drifts is narrow in each of them.
        resolves_states = axis.width <= MISFIT * SPAN_RANGES * (tally.most - tally.least)
        tally.windows += 1
        tally.misfits = 0 if reaches_states and resolves_states else tally.misfits + 1


def new_review(dims: int) -> Review:
    """A `Review` of so many axes, before its first window."""
    tallies = records(
        dims,
        windows=int,  # in which the axis varied
        misfits=int,  # how many of the latest of those its scale has misfit
        least=float,  # the range of their states
        most=float,
    )
    return Review(new_extremes(dims), records(1, states=int, episodes=int), tallies)


def with_review(arrays: Arrays, new_arrays: Arrays) -> Arrays:
    """A file's arrays. If it is too old to have a review, that of `new_arrays` is added."""
    if any(path.startswith("review.") for path in arrays):
        return arrays
    return arrays | {path: new_arrays[path] for path in new_arrays if path.startswith("review.")}
