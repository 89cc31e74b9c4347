"""One module a command: each reads its arguments and prints its results."""

import argparse
from typing import NoReturn

from adaptrl.core.errors import UserError


class Parser(argparse.ArgumentParser):
    """Reports a bad argument in one line, like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")
