"""Playing a few seeded episodes of a user's Gymnasium env, for its hash and to check copies."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.actions import actions_of
from adaptrl.core.env import ONGOING, Space
from adaptrl.core.global_rngs import globals_kept
from adaptrl.core.rng import stream
from adaptrl.envs.gym.driver import Driver

EPISODES, STEPS = 4, 100
HASHED_STEPS = 50

Answers = list[list[str]]  # for each episode, a text for its reset and for each of its steps


class Probe(NamedTuple):
    """What an env answers to fixed seeds and actions, rounded so that all CPUs agree."""

    answers: Answers
    fault: str  # the first error of a step, which ends its episode. The action may be illegal


def probe(env: Any, name: str, space: Space, copier: Callable[[Any], Any] | None = None) -> Probe:
    """Play an env. Given `copier`, each episode is on a copy of the env as the last one left it."""
    driver = Driver(env, space, is_users=True)
    answers: Answers = []
    faults = []
    play = _numbered_episode if space.dims else _sampled_episode
    with globals_kept():
        for episode in range(EPISODES):
            driver.env = copier(driver.env) if copier else env
            texts: list[str] = []
            answers.append(texts)
            try:
                for numbers in play(driver, episode):
                    rounded = np.round(numbers, 9) + 0  # adding 0 turns -0.0 into 0.0
                    texts.append(" ".join(f"{x:.5g}" for x in rounded))
            except Exception as error:
                fault = driver.blame(name, "step" if texts else "reset", error)
                if not texts:
                    raise fault from error
                faults.append(str(fault))
    return Probe(answers, faults[0] if faults else "")


def _numbered_episode(driver: Driver, seed: int) -> Iterator[list[float]]:
    """An env's answers to random actions, as the numbers that our agents get."""
    rng = stream(seed)
    actions = actions_of(driver.space)
    yield [driver.reset(seed), *driver.mailbox]
    for _ in range(STEPS):
        ending = driver.step(actions.post(actions.random(rng), driver.posted))
        yield [ending, *driver.mailbox]
        if ending != ONGOING:
            return


def _sampled_episode(driver: Driver, seed: int) -> Iterator[list[float]]:
    """The answers of an env that only algorithms can play, with each observation in brief."""
    yield _in_brief(driver.reset_env(seed)[0])
    actions = copy.deepcopy(driver.env.action_space)
    actions.seed(seed)
    for _ in range(STEPS):
        observation, reward, terminated, truncated, _ = driver.step_env(actions.sample())
        yield [terminated, truncated, reward, *_in_brief(observation)]
        if terminated or truncated:
            return


def _in_brief(observation: Any) -> list[float]:
    """For each array or text in an observation, a sum that depends on the order of its items."""
    if isinstance(observation, Mapping | tuple):
        parts = observation.values() if isinstance(observation, Mapping) else observation
        return [number for part in parts for number in _in_brief(part)]
    if isinstance(observation, str):
        observation = [ord(character) for character in observation]
    if not isinstance(observation, np.ndarray | np.generic | list | int | float):
        return []
    try:
        numbers = np.ravel(np.asarray(observation, float))
    except (TypeError, ValueError):
        return []
    return [float(numbers @ np.linspace(1, 2, len(numbers)))]


def for_hash(answers: Answers) -> str:
    """The part of an env's answers that enters a run's hash: the first steps of each episode."""
    return repr([episode[: HASHED_STEPS + 1] for episode in answers])
