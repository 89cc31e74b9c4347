"""The protocol's settings whose defaults follow from others, and which wins if two conflict."""

import enum
import math
from collections.abc import Mapping
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.core.protocol import Steps, Tests
from adaptrl.core.schema import convert

ROUNDS = 25  # of tests under a budget of steps, after the one at step 0
DEPENDENT = ("episodes", "test_every", "test_every_steps", "frozen_tests")
NO_TESTS = "protocol.tests=0 runs no tests"


class Source(enum.IntEnum):
    """Where a setting's value comes from. The higher source wins a conflict."""

    DEFAULT = 0
    FILE = 1
    COMMAND_LINE = 2


Sources = Mapping[str, Source]  # by the name of a protocol's setting


def marker(name: str) -> str:
    """The key by which a composed protocol tells that a user's file has set a setting."""
    return f"_{name}_given"


def take_sources(protocol: dict[str, Any], overrides: Mapping[str, Any]) -> Sources:
    """The sources of a composed protocol's settings. This removes the markers from it."""
    sources = {}
    for name in DEPENDENT:
        if protocol.pop(marker(name), False):
            sources[name] = Source.FILE
    return sources | command_line_sources(overrides)


def command_line_sources(overrides: Mapping[str, Any]) -> dict[str, Source]:
    """The source of each of the protocol's settings that some overrides give."""
    names = (key.split(".")[1] for key in overrides if key.startswith("protocol."))
    return dict.fromkeys(names, Source.COMMAND_LINE)


def settle(protocol: dict[str, Any], sources: Sources) -> dict[str, str]:
    """Set the dependent settings of a protocol. Returns those without effect, with the reason."""
    budget = convert("protocol.total_steps", protocol.get("total_steps"), Steps | None)
    if budget and "episodes" not in sources:
        protocol["episodes"] = None
    if convert("protocol.tests", protocol.get("tests", 1), Tests) == 0:
        protocol |= {"test_every": None, "test_every_steps": None, "frozen_tests": True}
        return {f"protocol.{name}": NO_TESTS for name in DEPENDENT if name != "episodes"}

    if protocol.get("test_every_steps") is not None and protocol.get("test_every") is not None:
        cause = "protocol.test_every and protocol.test_every_steps both say when to test"
        protocol[_loser("test_every", "test_every_steps", sources, cause)] = None
    for name in "test_every_steps", "continuing":  # other tests would disturb the episode
        if protocol.get(name) and protocol.get("frozen_tests") is False:
            cause = f"protocol.{name} needs frozen tests, and protocol.frozen_tests is false"
            if _loser("frozen_tests", name, {name: Source.FILE, **sources}, cause) == name:
                raise UserError(f"{cause}; leave one out")
            protocol["frozen_tests"] = True

    is_schedule_chosen = (
        protocol.get("test_every_steps") is not None
        or "test_every_steps" in sources
        or (protocol.get("test_every") is not None and "test_every" in sources)
    )
    if budget and protocol.get("frozen_tests") is True and not is_schedule_chosen:
        protocol |= {"test_every": None, "test_every_steps": default_interval(budget)}
    return {}


def default_interval(total_steps: int) -> int:
    """The default of `test_every_steps` under a budget."""
    return math.ceil(total_steps / ROUNDS)


def _loser(first: str, second: str, sources: Sources, conflict: str) -> str:
    """Which of two settings that exclude each other must give way."""
    first_source = sources.get(first, Source.DEFAULT)
    second_source = sources.get(second, Source.DEFAULT)
    if first_source == second_source:
        raise UserError(f"{conflict}; leave one out")
    return first if first_source < second_source else second
