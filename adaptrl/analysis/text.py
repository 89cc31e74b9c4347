"""Text that comes from a run folder."""


def printable(text: str) -> str:
    """On one line, and without the control characters that would steer a terminal."""
    return "".join(char if char.isprintable() else " " for char in text)
