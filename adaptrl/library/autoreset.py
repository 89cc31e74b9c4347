"""Keeping an agent from learning the step in which an env resets itself.

After an episode's end, Gymnasium's `Autoreset` and its vector envs ignore the next action, and
answer with a start state, a reward of 0 and no flag. That step is no transition of the task.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.errors import UserError

ENOUGH_EVIDENCE = 20  # chance gives as much with a probability of about e to the minus this


class FirstStep(NamedTuple):
    """How an episode began."""

    state: State
    is_quiet: bool  # it had a reward of 0 and did not end the episode, as an autoreset does


@dataclass
class AutoresetWatch:
    """Follows a loop's steps, to find those that are autoresets.

    The env's `Autoreset` wrapper, if the agent has it, says for sure. Without it, no single step
    can be told from the first of an ordinary episode. So none is left out, but a loop is stopped
    once too many episodes have begun like an autoreset, and none in another way.
    """

    wrapper: Any = None  # the env's `Autoreset`, if the agent was made with that env
    true_start: FirstStep | None = None  # of an episode that followed no other's end
    final: State | None = None  # where an episode has ended, until the next step
    is_reset_declared: bool = False  # by `end_episode`, since that end
    loop_resets: bool = False  # an episode has begun as no autoreset does
    suspects: int = 0  # episodes that have begun like an autoreset
    later_steps: int = 0  # steps other than an episode's first
    eventful_steps: int = 0  # those of them with a reward or a terminal state

    def is_due(self, state: State) -> bool:
        """Whether the wrapper will answer an action in this state with a reset."""
        return self.wrapper is not None and state == self.final and bool(self.wrapper.autoreset)

    def note_autoreset(self) -> None:
        """Take note of the step that `is_due` has announced."""
        self.final = None
        if self.wrapper.autoreset:  # it has not been stepped, so the loop has moved to another env
            self.wrapper = None

    def note_first_step(self, step: FirstStep) -> None:
        """Take note of an episode's first step. Raises if the loop learns from autoresets."""
        if self.final is None or self.is_reset_declared:
            self.true_start = self.true_start or step
        elif step.state != self.final or not step.is_quiet:
            self.loop_resets = True
        elif not self.loop_resets and self.true_start not in (None, step):
            # Where most steps are quiet, a quiet one says little.
            if self.suspects * self.eventful_steps > ENOUGH_EVIDENCE * self.later_steps:
                raise UserError(
                    f"{self.suspects} episodes have begun at the last one's final observation and "
                    "with a reward of 0, as under autoreset, whose steps are no transitions. "
                    "Call env.reset() after each episode; if you do, also call end_episode()"
                )
            self.suspects += 1

    def note_later_step(self, is_eventful: bool) -> None:
        """Count a step other than an episode's first."""
        self.later_steps += 1
        if is_eventful:
            self.eventful_steps += 1

    def note_outcome(self, final: State | None) -> None:
        """Take note of the state in which a step ended its episode, or None if that goes on."""
        self.final = final
        self.is_reset_declared = False
