"""One module a command: each reads its arguments and prints its results."""

import argparse
import re
from typing import NoReturn

from adaptrl.core.errors import UserError

PHASES = "test", "learn"  # as in `core.metric`, which is too slow to import for a completion


class Parser(argparse.ArgumentParser):
    """Reports a bad argument in one line, like any other bad input."""

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


def seed_range(text: str) -> range:
    match = re.fullmatch(r"([0-9]+):([0-9]+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 0:10, for seeds 0 to 9")
    return range(int(match[1]), int(match[2]))


def count(text: str, most: int = 999_999_999) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)
