"""A command line: its flags, and its overrides in Hydra's grammar, expanded into a sweep."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from adaptrl.errors import UserError, suggest
from adaptrl.settings.catalogue import GROUPS, Catalogue, quoted

MAX_JOBS = 10_000
FLAGS = ("--multirun", "--config-dir", "--cfg", "--help", "--version")
KEYS = ("env", "agent", "protocol", "seeds", "first_seed", "workers", "out", "force")


@dataclass
class Command:
    overrides: list[str] = field(default_factory=list)
    hydra_overrides: list[str] = field(default_factory=list)
    multirun: bool = False
    config_dir: str | None = None
    print_only: bool = False


def parse(args: Sequence[str]) -> Command:
    """Flags may stand anywhere among the overrides."""
    command, words = Command(), list(args)
    while words:
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if not equals:
                raise UserError(_not_an_override(word))
            is_hydras = re.match(r"\+*hydra[./]", word)
            (command.hydra_overrides if is_hydras else command.overrides).append(word)
        elif word in ("-m", "--multirun"):
            command.multirun = True
        else:
            if (not equals and words and "=" not in words[0]) or (
                flag in ("--config-dir", "-cd") and not equals and words
            ):
                value = words.pop(0)
            if flag in ("--config-dir", "-cd"):
                if not value:
                    raise UserError("--config-dir needs a folder after it")
                command.config_dir = value
            elif flag in ("--cfg", "-c"):
                command.print_only = True
            else:
                raise UserError(_not_a_flag(flag, value))
    return command


def _not_an_override(word: str) -> str:
    commands = ("list", "report", "show", "rerun", "figures")
    if (way_out := suggest(word, commands)).startswith("did"):
        return f"{word} is not a command here; {way_out} It goes first, as in `adaptrl list`"
    return f"{word} is not a setting; write NAME=VALUE without spaces, as in env=maze3"


def _not_a_flag(flag: str, value: str) -> str:
    way_out = suggest(flag.lstrip("-"), (*KEYS, *(known[2:] for known in FLAGS)))
    name = way_out.removeprefix("did you mean ").removesuffix("?")
    if name in KEYS or "." in flag:
        key = flag.lstrip("-") if "." in flag else name
        return (
            f"{flag} is not a flag; write {key}={value or ('true' if key == 'force' else 'VALUE')}"
        )
    return f"{flag} is not a flag; " + (
        f"did you mean --{name}?" if f"--{name}" in FLAGS else "see adaptrl --help"
    )


def read_overrides(
    words: Sequence[str], catalogue: Catalogue, sweeping: bool
) -> dict[str, list[Any]]:
    """Each key with the values that it takes. A later word replaces an earlier one."""
    parser = OverridesParser.create(catalogue.loader)
    axes: dict[str, list[Any]] = {}
    for word in words:
        key, _, text = word.lstrip("+").partition("=")
        if key == "out" or (key in GROUPS and not re.search(r"[,('\"]", text)):
            # A path or a name may hold any character, so it is taken as typed.
            axes[key] = [text[1:-1] if re.fullmatch(r"'.*'|\".*\"", text) else text]
            continue
        override = _parse_override(parser, key, text)
        if not override.is_sweep_override():
            axes[key] = [override.value()]
        elif not sweeping:
            raise UserError(
                f"{word} has several values; add -m to sweep them, or write decimals with a point"
            )
        elif not override.is_discrete_sweep() and not override.is_choice_sweep():
            raise UserError(f"{word} is not a list of values; write them out, or use range()")
        elif override.is_range_sweep():
            axes[key] = list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1))
        else:
            swept = override.sweep_string_iterator()
            axes[key] = [_parse_override(parser, key, item).value() for item in swept]
    return axes


def _parse_override(parser: OverridesParser, key: str, text: str) -> Override:
    if not re.fullmatch(r"[\w.]+", key):
        raise UserError(f"{key} is not the name of a setting; write one such as agent.tilings")
    if not text.isascii() and not re.search(r"[\[{'\"]", text):
        text = ",".join(map(quoted, text.split(",")))
    try:
        return parser.parse_override(f"key={text}")
    except (HydraException, RecursionError):
        raise UserError(
            f"cannot read {key}={text[:80]}; check its brackets, and put text in quotes"
        ) from None


def expand(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination of the values."""
    count = math.prod(map(len, axes.values()))
    if not 1 <= count <= MAX_JOBS:
        raise UserError(
            f"the sweep has {count:,} jobs or more, and the limits are 1 to {MAX_JOBS:,}; "
            "change its lists"
        )
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
