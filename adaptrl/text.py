"""Lists and tables for the terminal."""

from collections.abc import Sequence


def name_seeds(numbers: Sequence[int]) -> str:
    seeds = sorted(numbers)
    if len(seeds) == 1:
        return f"seed {seeds[0]}"
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return (
        "seeds "
        + ", ".join(map(str, seeds[:10]))
        + (f" and {len(seeds) - 10} more" if len(seeds) > 10 else "")
    )


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)
