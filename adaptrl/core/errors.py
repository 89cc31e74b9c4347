"""Failures that the user can mend, and help with wording them."""

import difflib
from collections.abc import Collection, Iterable

GO_ON = "run the same command again to go on from here"
DIVERGENCE = "learning diverged (NaN or infinity)"
TOO_LARGE = "too large"  # it starts each message about a seed that memory or time cannot hold


class UserError(ValueError):
    """Bad input. The message is one line that names the cause and the way out."""


class CannotResumeError(UserError):
    """Some state of an agent or an env cannot be saved, so a seed cannot be resumed from a file."""


class AgentError(UserError):
    """A user's plain agent has raised an error."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback  # within the user's code


def nearest(word: str, names: Iterable[str], cutoff: float = 0.5) -> str | None:
    """The name that a misspelt word most resembles, or None if no similarity reaches `cutoff`."""
    by_spelling = {name.lower().replace("-", "_"): name for name in names}
    matches = difflib.get_close_matches(word.lower().replace("-", "_"), by_spelling, 1, cutoff)
    return by_spelling[matches[0]] if matches else None


def suggest(word: str, names: Collection[str], prefix: str = "") -> str:
    """Advice on a misspelt word: the nearest of the valid names, or else a list of them all."""
    if name := nearest(word, names):
        return f"did you mean {prefix}{name}?"
    return f"choose from {', '.join(sorted(names))}"


def one_line(error: BaseException) -> str:
    """An exception as one line, with its type unless it was worded for the user."""
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
