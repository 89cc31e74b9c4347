"""The route: the best episode so far from a recurring start state, stored step by step.

In a deterministic env that episode can be had again at will, however coarse the grid: the idea of
Blundell and others' episodic control. Where starts differ, or retracing fails, there is no route.
"""

import math
from typing import NamedTuple

from adaptrl.agents.planning.memory import ENDED, Memory
from adaptrl.core.arrays import Array, State, records, zeros
from adaptrl.core.jit import as_state, compiled, copy_into

MAX_LENGTH = 2000
OFF_ROUTE = -1


@compiled
class Route(NamedTuple):
    """The states and actions of the best episode from the latest start state."""

    states: Array  # (MAX_LENGTH, dims); the first is the latest start
    actions: Array
    status: Array  # one record

    def length(self) -> int:
        """The number of steps that can be retraced."""
        status = self.status[0]
        return int(status.length) if status.repeated and not status.unreliable else 0

    def passes(self, step: int, state: State) -> bool:
        """Whether the route is in exactly this state at this step."""
        return as_state(self.states[step], state) == state

    def action(self, state: State) -> int:
        """What the route did when it was last in exactly this state, or OFF_ROUTE."""
        for step in range(self.length() - 1, -1, -1):
            if self.passes(step, state):
                return int(self.actions[step])
        return OFF_ROUTE

    def begin(self, start: State) -> None:
        """Start an episode, and forget the route unless it has the same start."""
        status = self.status[0]
        status.repeated = self.passes(0, start)
        if not status.repeated:
            status.length = 0
            status.total_reward = -math.inf
            copy_into(self.states[0], start)

    def retrace(self, step: int, state: State) -> int:
        """The route's action at `step`. If the agent is off the route, mark it unreliable."""
        if not self.passes(step, state):
            self.status[0].unreliable = True  # the env is random
        return int(self.actions[step])

    def offer(self, memory: Memory, steps: int, total_reward: float) -> None:
        """Keep the episode that has just ended, if it is the best so far."""
        status = self.status[0]
        # In a user's own loop, an episode may be ended before its first step.
        if steps == 0 or total_reward < status.total_reward:
            return
        status.length = 0
        status.total_reward = total_reward
        # A truncated episode says nothing of what would have followed.
        if memory.steps[memory.recent(0)].outcome != ENDED or steps > min(MAX_LENGTH, memory.limit):
            return
        status.length = steps
        for step in range(steps):
            row = memory.recent(steps - 1 - step)
            self.actions[step] = memory.steps[row].action
            copy_into(self.states[step], memory.starts[row])


def new_route(dims: int, enabled: bool) -> Route:
    """An empty route. Unless it is `enabled`, it is never retraced."""
    status = records(1, total_reward=float, length=int, repeated=bool, unreliable=bool)
    status[0].unreliable = not enabled
    route = Route(zeros((MAX_LENGTH, dims)), zeros(MAX_LENGTH, int), status)
    route.states[0] = -1.0  # outside the unit cube, so that the first start is a new one
    return route
