"""Calling a plain agent from the compiled loop, through a C callback.

The loop sees the same type whatever the agent, so no edit of the agent needs compiling.
"""

import ctypes
import math
from collections.abc import Generator
from typing import Any, NamedTuple

from adaptrl.core.agent import compiled_agent
from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.env import MAX_ACTIONS
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.jit import copy_into
from adaptrl.core.rng import Rng
from adaptrl.user.plain_agent import PlainAgent

# The callback takes one number: that of a method, which is even, plus 1 if the agent is learning.
ACT, LEARN, PREDICT, START, FINISH, MEASURE = range(0, 12, 2)
Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)


@compiled_agent
class BridgedAgent(NamedTuple):
    """The agent as the loop sees it. Each method leaves its arguments in arrays and calls back."""

    call: Any
    state: Array
    next_state: Array
    outcome: Array  # of a step: action, reward, terminal
    values: Array
    sizes: Array

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        copy_into(self.state, state)
        self.call(START + learning)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        copy_into(self.state, state)
        action = self.call(ACT + learning)
        return int(action) if 0 <= action < MAX_ACTIONS else -1

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        copy_into(self.state, state)
        copy_into(self.next_state, next_state)
        self.outcome[0], self.outcome[1], self.outcome[2] = action, reward, terminal
        return float(self.call(LEARN + learning))

    def finish(self, learning: bool, rng: Rng) -> None:
        self.call(FINISH + learning)

    def predict(self, state: State, values: Array) -> None:
        copy_into(self.state, state)
        self.call(PREDICT)
        for action in range(len(values)):
            values[action] = self.values[action]

    def measure(self, sizes: Array) -> None:
        self.call(MEASURE)
        for column in range(len(sizes)):
            sizes[column] = self.sizes[column]


def bridged_agent(
    agent: PlainAgent, dims: int, columns: int, faults: list[BaseException]
) -> BridgedAgent:
    """Wrap a plain agent for the loop. Its first error goes into `faults`; then it answers NaN."""
    arrays = BridgedAgent(
        call=None,
        state=zeros(dims),
        next_state=zeros(dims),
        outcome=zeros(3),
        values=zeros(agent.actions),
        sizes=zeros(columns),
    )
    server = _serve(agent, arrays, faults)
    next(server)  # up to its first `yield`
    return arrays._replace(call=Callback(server.send))


def _serve(
    agent: PlainAgent, arrays: BridgedAgent, faults: list[BaseException]
) -> Generator[float, int, None]:
    """Answer the loop's requests, and let no exception reach compiled code.

    A signal may raise one on a function's first line, but a generator is always within its `try`.
    """
    while True:
        try:
            answer = math.nan
            while True:
                request = yield answer
                answer = math.nan if faults else _answer(agent, arrays, request)
        except GeneratorExit:
            raise
        except BaseException as error:
            faults.append(error)


def _answer(agent: PlainAgent, arrays: BridgedAgent, request: int) -> float:
    learning = request % 2 == 1
    method = request - request % 2
    state = arrays.state.copy()  # the agent may keep it
    if method == ACT:
        return agent.act(state, learning)
    if method == LEARN:
        action, reward, terminal = arrays.outcome.tolist()
        next_state = arrays.next_state.copy()
        return agent.learn(state, int(action), reward, next_state, bool(terminal), learning)
    if method == PREDICT:
        values = agent.predict(state)
        arrays.values[:] = values
        if any(map(math.isnan, values.tolist())):
            raise UserError(f"{DIVERGENCE} in the agent's predict()")
    elif method == START:
        agent.start(state, learning, agent.rng)
    elif method == FINISH:
        agent.finish(learning, agent.rng)
    else:
        agent.measure(arrays.sizes)
    return 0.0
