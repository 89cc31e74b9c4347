"""Lists, tables and warnings for the terminal."""

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence


def name_seeds(numbers: Iterable[int]) -> str:
    """Some seeds in words: "seed 3", "seeds 0 to 9" or "seeds 1, 4"."""
    seeds = sorted(numbers)
    if len(seeds) == 1:
        return f"seed {seeds[0]}"
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seeds {listed(seeds)}"


def listed(items: Sequence[object], most: int = 10) -> str:
    """Some items with commas between them, and how many more there are beyond the first few."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def by_cause(causes: Mapping[int, str]) -> dict[str, str]:
    """Each distinct cause, with the seeds that have it in words. Empty causes are left out."""
    seeds: dict[str, list[int]] = {}
    for seed, cause in sorted(causes.items()):
        seeds.setdefault(cause, []).append(seed)
    return {cause: name_seeds(numbers) for cause, numbers in seeds.items() if cause}


def trials_left_out(runs: Sequence[set[int]]) -> str:
    """The warning that seeds of a search are left out. `runs` has each run's such seeds."""
    seeds = set[int]().union(*runs)
    return (
        f"In {counted(len(runs), 'run')}, {name_seeds(seeds)} helped `adaptrl tune` to choose its "
        f"winners: left out. To see such seeds, use --seeds {min(seeds)}:{max(seeds) + 1}."
    )


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Rows of cells as a table with left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)


def printable(text: str) -> str:
    """Text on one line, without the control characters that would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def warn(message: str) -> None:
    """Print a warning to stderr, on one line."""
    print(f"warning: {printable(message)}", file=sys.stderr)


@functools.cache
def warn_once(message: str) -> None:
    """Print a warning once, however many jobs give cause for it."""
    warn(message)


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 seed" or "2 seeds"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def duration(seconds: float) -> str:
    """A time in a unit that suits it, such as "4.2 s" or "35 min"."""
    for unit, length in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def size(count: float) -> str:
    """A number of bytes in kB, MB or GB."""
    for unit, length in ("kB", 1024), ("MB", 1024**2):
        if count < 1000 * length:
            return f"{count / length:,.1f} {unit}"
    return f"{count / 1024**3:,.1f} GB"
