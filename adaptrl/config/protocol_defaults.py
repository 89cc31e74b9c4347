"""The protocol's settings whose defaults follow from others, and which of two rivals wins."""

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


def take_sources(plan: dict[str, Any], overrides: Mapping[str, Any]) -> Sources:
    """The sources of a composed protocol's settings. This removes the markers from it."""
    in_files = {name: Source.FILE for name in DEPENDENT if plan.pop(marker(name), False)}
    return in_files | typed(overrides)


def typed(overrides: Mapping[str, Any]) -> dict[str, Source]:
    """The protocol's settings that some overrides give."""
    names = (key.split(".")[1] for key in overrides if key.startswith("protocol."))
    return dict.fromkeys(names, Source.COMMAND_LINE)


def settle(plan: dict[str, Any], sources: Sources) -> dict[str, str]:
    """Set the dependent settings of a protocol. Returns those without effect, with the reason."""
    budget = convert("protocol.total_steps", plan.get("total_steps"), Steps | None)
    if budget and "episodes" not in sources:
        plan["episodes"] = None
    if convert("protocol.tests", plan.get("tests", 1), Tests) == 0:
        plan |= {"test_every": None, "test_every_steps": None, "frozen_tests": True}
        return {f"protocol.{name}": NO_TESTS for name in DEPENDENT if name != "episodes"}
    if plan.get("test_every_steps") is not None and plan.get("test_every") is not None:
        cause = "protocol.test_every and protocol.test_every_steps both say when to test"
        plan[_loser("test_every", "test_every_steps", sources, cause)] = None
    for name in "test_every_steps", "continuing":  # other tests would disturb the episode
        if plan.get(name) and plan.get("frozen_tests") is False:
            cause = f"protocol.{name} needs frozen tests, and protocol.frozen_tests is false"
            if _loser("frozen_tests", name, {name: Source.FILE, **sources}, cause) == name:
                raise UserError(f"{cause}; leave one out")
            plan["frozen_tests"] = True
    is_open = plan.get("test_every_steps") is None and "test_every_steps" not in sources
    is_open &= plan.get("test_every") is None or "test_every" not in sources
    if budget and plan.get("frozen_tests") is True and is_open:
        plan |= {"test_every": None, "test_every_steps": default_interval(budget)}
    return {}


def default_interval(total_steps: int) -> int:
    """The default of `test_every_steps` under a budget."""
    return math.ceil(total_steps / ROUNDS)


def _loser(one: str, other: str, sources: Sources, conflict: str) -> str:
    """Which of two settings that exclude each other must give way."""
    ranks = {name: sources.get(name, Source.DEFAULT) for name in (one, other)}
    if ranks[one] == ranks[other]:
        raise UserError(f"{conflict}; leave one out")
    return min(ranks, key=ranks.__getitem__)
