"""Telling a log of tests from one of training, by the names of its column, file and folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from adaptrl.core.errors import UserError

# These are matched against `_words` of a name.
TEST_COLUMN = re.compile(r"\b(eval|test)")
TEST_FILE = re.compile(r"\b(evals?|evaluations?|tests?|testing)\b")
MAY_BE_TESTS = re.compile(
    r"\btest|(?<!retri)eval|\b(val|valid|validation|inference|hold ?out|held ?out)\b"
)
TRAINING = re.compile(r"\btrain(ing)?\b")
TRAINING_GROUPS = ("rollout/", "train/", "training/")  # under which libraries log training
TEST_INTERVAL = re.compile(r"(?i)(eval|test)\d+[km](?![a-z])")  # a setting, as in ppo_eval10k


def phase_of(path: Path, column: str, file_name: str = "", labels: Sequence[str] = ()) -> str:
    """A log's phase, `test` or `learn`, by the name of its column of returns or else of its file.

    `labels` are further words of the log's, such as its other columns. They and the folders only
    raise a doubt, as `test` may as well mean a trial run. In doubt, the user is asked.
    """
    if TEST_COLUMN.search(_words(column)):
        return "test"
    if column.startswith(TRAINING_GROUPS) and not MAY_BE_TESTS.search(_words(column)):
        return "learn"
    says_training = any(TRAINING.search(_words(name)) for name in (column, file_name))
    if TEST_FILE.search(_words(file_name)) and not says_training:
        return "test"
    if name := hint_of_tests(path, [column, file_name, *labels]):
        raise UserError(
            f"{path} may hold tests, going by the name {name!r}; import it with --phase test if "
            "so, and with --phase learn if it holds training episodes"
        )
    return "learn"


def hint_of_tests(path: Path, names: Sequence[str]) -> str | None:
    """The first of `names`, or of the names of a file's folders, that hints at tests."""
    for name in *names, *_folders(path):
        if MAY_BE_TESTS.search(_words(name)):
            return name
    return None


def _folders(path: Path) -> list[str]:
    """The names of a file's folders, innermost first, up to the folder that the user works in."""
    file = Path(os.path.normpath(path.absolute()))
    here = Path.cwd()
    names = [folder.name for folder in file.parents if not here.is_relative_to(folder)]
    # People try things out in a folder named test, but not in one named eval.
    if re.fullmatch(r"(?i)eval(uation)?s?", here.name) and file.parent.is_relative_to(here):
        names.append(here.name)
    return names


def _words(name: str) -> str:
    """A name as words in lower case: AverageTestEpRet_2 gives `average test ep ret`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", TEST_INTERVAL.sub(" ", name))
    return " ".join(words).lower()
