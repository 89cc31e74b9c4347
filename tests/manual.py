"""The code blocks of the README and the docs."""

import re

from support import ROOT

BLOCK = re.compile(r"(?:^`([\w/.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """(file name or "", language, text) for each block. A file's name stands above its block."""
    return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


def write_files(page, folder):
    for name, _, text in blocks(page):
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
