"""One module a command: each reads its arguments and prints its results."""

import argparse
import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from adaptrl.core.errors import UserError

PHASES = "test", "learn"  # as in `core.metric`, which is too slow to import for a completion


class Subcommand(NamedTuple):
    """What the entrypoint and tab completion know of a command without importing its module."""

    module: str  # in this package, with a function `main(args: list[str]) -> int`
    takes_settings: bool = False  # words such as env=maze3
    runs_seeds: bool = False  # for a user's code, it needs the server that starts their processes
    writes_only_at_end: bool = False  # so a stop leaves nothing to go on from


TRAIN = Subcommand("train", takes_settings=True, runs_seeds=True)  # when no command is named
SUBCOMMANDS = {
    "list": Subcommand("listing"),
    "import": Subcommand("importing", takes_settings=True),
    "tune": Subcommand("tune", takes_settings=True, runs_seeds=True),
    "export": Subcommand("export", writes_only_at_end=True),
    "status": Subcommand("status"),
    "report": Subcommand("report"),
    "evaluate": Subcommand("evaluate", takes_settings=True, runs_seeds=True),
    "show": Subcommand("show", takes_settings=True, writes_only_at_end=True),
    "rerun": Subcommand("rerun", takes_settings=True, runs_seeds=True),
    "figures": Subcommand("figures", takes_settings=True),
}


def chosen_command(words: Sequence[str]) -> Subcommand:
    """The command that the first of the words after `adaptrl` names, or else `TRAIN`."""
    return SUBCOMMANDS.get(words[0], TRAIN) if words else TRAIN


class Parser(argparse.ArgumentParser):
    """Reports a bad argument in one line, like any other bad input."""

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


def seed_range(text: str) -> range:
    """Parse a flag's value `A:B` as the seeds from A up to B - 1."""
    match = re.fullmatch(r"([0-9]+):([0-9]+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 0:10, for seeds 0 to 9")
    return range(int(match[1]), int(match[2]))


def count(text: str, most: int = 999_999_999) -> int:
    """Parse a flag's value as a whole number from 1 to `most`."""
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)
