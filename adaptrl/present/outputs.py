"""Replacing the files that a command wrote into a folder, and no others.

Each command keeps a list of its files there, such as `.report-files`, with their digests.
"""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.runs.files import remove_leftovers, replacing, temporary_beside
from adaptrl.runs.inputs import file_digest

PAGE = "index.html"
OUR_FILE = r"(\w+/)?\w[^/\\:\0]*\.(tex|csv|png|pdf|gif|yaml)|agent/[^\\:\0]+\.py|controller\.(py|c)"
FOOTER = b"<footer>Made by adaptrl "


@contextlib.contextmanager
def replacing_outputs(folder: Path, command: str) -> Iterator[Path]:
    """Give an empty folder to write into. Its files take the place of the old ones at the end.

    So a command that fails midway changes nothing.
    """
    folder.mkdir(parents=True, exist_ok=True)
    remove_leftovers(folder)
    draft = temporary_beside(folder / command)
    draft.mkdir()
    try:
        yield draft
        _move_in(draft, folder, folder / f".{command}-files")
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_in(draft: Path, folder: Path, listing: Path) -> None:
    new = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
    refuse_to_overwrite(folder, new)
    old = _listed(listing)
    files = {name: str(file_digest(draft / name)) for name in new - {PAGE}}
    for name, old_digest in old.items():
        digest = file_digest(folder / name) if old_digest else None
        if digest is not None and digest not in (old_digest, files.get(name)):
            kept = (folder / name).replace(folder / f"{name}.edited-{digest[:8]}")
            warn(f"{folder / name} was edited; your version is now {kept.name}")
    # If the move is interrupted, the list must name the files of both versions.
    _write_list(listing, dict.fromkeys(old | files, ""))
    # The page goes first and comes last, so that it never lies beside another page's tables.
    for name in PAGE, *old:
        (folder / name).unlink(missing_ok=True)
    for name in *files, PAGE:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft / name, folder / name)
    _write_list(listing, files)


def refuse_to_overwrite(folder: Path, names: set[str]) -> None:
    """Raise if writing these files into a folder would replace any that adaptrl did not write."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; name a folder")
    page = folder / PAGE
    listings = list(folder.glob(".*-files"))
    replaceable = {name for listing in listings for name in _listed(listing)}
    if page.is_file() and FOOTER in page.read_bytes():
        replaceable |= (
            {PAGE} if listings else names
        )  # a copy of the folder may lack the hidden lists
    for name in sorted(names - replaceable):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} would be replaced, and adaptrl did not write it; "
                "move it away, or choose another folder"
            )


def _listed(listing: Path) -> dict[str, str]:
    """The file names and digests in a listing. Names outside its folder are ignored, for safety."""
    lines = listing.read_text("utf-8", "replace").split("\n") if listing.is_file() else []
    folder = listing.parent.resolve()
    return {
        name: digest
        for name, _, digest in (line.partition("\t") for line in lines)
        if re.fullmatch(OUR_FILE, name) and (folder / name).parent.resolve().is_relative_to(folder)
    }


def _write_list(listing: Path, digests: dict[str, str]) -> None:
    with replacing(listing) as file:
        file.write("".join(f"{name}\t{digests[name]}\n" for name in sorted(digests)).encode())
