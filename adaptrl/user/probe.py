"""Playing a few seeded episodes of a user's Gymnasium env, for its hash and to check copies."""

from collections.abc import Callable
from typing import Any

from adaptrl.core.env import ONGOING, Space
from adaptrl.core.global_rngs import globals_kept
from adaptrl.core.rng import stream
from adaptrl.envs.gym.driver import RESET, Driver

EPISODES, STEPS = 4, 100
HASHED_STEPS = 50

Answers = list[list[str]]  # for each episode, a text for its reset and for each of its steps


def probe(env: Any, name: str, space: Space, copy: Callable[[Any], Any] | None = None) -> Answers:
    """What an env answers to fixed seeds and actions, rounded so that all CPUs agree.

    Given `copy`, each episode is played on a copy of the env as the last one left it.
    """
    driver, answers = Driver(env, space, is_users=True), Answers()
    next(server := driver.serve())
    with globals_kept():
        for episode in range(EPISODES):
            driver.env = copy(driver.env) if copy else env
            answers.append([])
            rng = stream(episode)
            for step in range(STEPS + 1):
                ending = server.send(rng.below(space.actions) if step else RESET - episode)
                driver.check(name)
                numbers = ending, *driver.mailbox.round(9) + 0
                answers[-1].append(" ".join(f"{x:.5g}" for x in numbers))
                if ending != ONGOING:
                    break
    return answers


def for_hash(answers: Answers) -> str:
    return repr([episode[: HASHED_STEPS + 1] for episode in answers])
