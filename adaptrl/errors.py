"""Failures that the user can mend, and help with wording them."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input. The message is one line that names the cause and the way out."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelt name: the nearest known one, or else all of them."""
    names = {name.lower(): name for name in sorted(known)}
    nearest = difflib.get_close_matches(word.lower().replace("-", "_"), names, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean {names[nearest[0]]}?"
    return f"choose from {', '.join(names.values())}"


def one_line(error: BaseException) -> str:
    """An exception as one line, with its type unless it was worded for the user."""
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
