"""Tab completion, through Hydra's flag: `adaptrl -sc install=bash`.

It must answer at once, so it reads the YAML files itself, and imports neither Hydra nor Numba.
"""

import contextlib
import importlib
import io
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from adaptrl.cli import SUBCOMMANDS, TRAIN, chosen_command
from adaptrl.core import CONF, FLAGS
from adaptrl.core.errors import UserError
from adaptrl.core.schema import CHOSEN_ON, GROUPS, SEARCH_SPACE
from adaptrl.core.yaml_files import SafeLoader

LAUNCHERS = ("submitit_local", "submitit_slurm")
CONFIG_DIR_FLAGS = ("--config-dir", "-cd")
SCRIPTS = {
    "install=bash": r"""_adaptrl() {
    local found
    COMPREPLY=()
    while IFS= read -r found; do
        COMPREPLY+=("$found")
    done < <(COMP_LINE=${COMP_LINE:0:COMP_POINT} COMP_WORD=$2 "$1" -sc query=bash 2>/dev/null)
}
complete -o nospace -o default -F _adaptrl adaptrl""",
    "install=zsh": r"""_adaptrl() {
    local -a found
    found=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" $words[1] -sc query=zsh 2>/dev/null)"})
    compadd -Q -S '' -- ${(M)found:#*[=.]}
    compadd -Q -- ${found:#*[=.]}
    (( $#found )) || { compset -P '*='; _files; }
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _adaptrl adaptrl""",
    "uninstall=bash": "complete -r adaptrl",
    "uninstall=zsh": "compdef -d adaptrl",
}


def main(args: list[str]) -> int:
    """Print a shell's script, or the words that complete the line in COMP_LINE."""
    if args in (["query=bash"], ["query=zsh"]):
        words, last, quote = _split(os.environ.get("COMP_LINE", ""))
        candidates = set(_candidates(words[1:], last)) if words else set()
        for word in sorted(candidates):
            if word.startswith(last) and word.isprintable():
                print(_for_bash(word, last, quote) if "COMP_WORD" in os.environ else _quoted(word))
    elif len(args) == 1 and args[0] in SCRIPTS:
        print(SCRIPTS[args[0]])
    else:
        raise UserError('for tab completion, run: eval "$(adaptrl -sc install=bash)", or with zsh')
    return 0


def _split(line: str) -> tuple[list[str], str, str]:
    """The finished words as the shell reads them, the last one, and any quote still open in it."""
    for quote in "", '"', "'":
        with contextlib.suppress(ValueError):
            *words, last = shlex.split(f"{line}_{quote}")  # with a letter, an empty word counts
            return words, last[:-1], quote
    return [], "", ""


def _quoted(text: str, quote: str = "") -> str:
    """Text as it must be typed, within an open quote or outside of any."""
    escaped = re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", text)
    return escaped if escaped == text or not quote else f"{quote}{escaped}{quote}"


def _for_bash(word: str, last: str, quote: str) -> str:
    """A completion as bash takes it: for COMP_WORD, the part after any `=` or open quote."""
    ending = "" if word.endswith(("=", ".")) else quote or " "
    return os.environ["COMP_WORD"] + _quoted(word.removeprefix(last), quote) + ending


def _candidates(words: list[str], last: str) -> Iterator[str]:
    """What might stand in place of the `last` word, after the finished `words`."""
    command = chosen_command(words)
    if last.startswith("-"):
        yield from FLAGS if command is TRAIN else _flags(command.module)
        return
    if not command.takes_settings or (words and words[-1] in CONFIG_DIR_FLAGS):
        return
    if not words:
        yield from SUBCOMMANDS
    files = Files(_config_folders(words))
    key, equals, value = last.partition("=")
    group = key.partition(".")[0]
    if equals:
        names = files.choices(key.lstrip("+"))
        if key == "hydra/launcher":
            names += LAUNCHERS
        earlier, comma, _ = value.rpartition(",")
        yield from (f"{key}={earlier}{comma}{name}" for name in names)
    elif "." in key and group in GROUPS:
        for name in _chosen_names(group, words, files):
            yield from (f"{group}.{setting}=" for setting in files.settings(group, name))
    elif last or command is TRAIN:  # else the shell offers folders
        yield from (f"{name}=" for name in files.read("config") if name != "defaults")
        for name in GROUPS:
            yield from (f"{name}=", f"{name}.")
        yield from ("+experiment=", "hydra/launcher=")


def _config_folders(words: list[str]) -> list[Path]:
    """The folder of the built-in YAML files, and that of the last --config-dir among the words."""
    folders = re.findall(r"^(?:--config-dir|-cd)[\n=](.+)", "\n".join(words), re.MULTILINE)
    if not folders:
        return [CONF]
    return [CONF, Path(os.path.expandvars(folders[-1])).expanduser()]


def _chosen_names(group: str, words: list[str], files: "Files") -> list[str]:
    """The envs, the agents or the protocols that some words choose, or else the default one."""
    chosen: str = next(entry[group] for entry in files.read("config")["defaults"] if group in entry)
    for word in words:
        key, _, value = word.lstrip("+").partition("=")
        if key == group:
            chosen = value
    return chosen.split(",")


def _flags(module: str) -> list[str]:
    """The flags that a command's --help names."""
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        importlib.import_module(f"adaptrl.cli.{module}").main(["--help"])
    return re.findall(r"--[a-z][a-z-]*", text.getvalue())


class Files:
    """The YAML files in some folders, read without Hydra. One that is broken counts as empty."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders

    def choices(self, group: str) -> list[str]:
        """The names of a group's files."""
        if not re.fullmatch(r"\w[\w/]*", group):
            return []
        pattern = f"{group}/[!_.]*.yaml"
        return [path.stem for folder in self.folders for path in folder.glob(pattern)]

    def read(self, name: str) -> dict[str, Any]:
        """The content of the first file with a name such as `agent/cmac`."""
        for folder in self.folders:
            with contextlib.suppress(OSError, ValueError, TypeError, yaml.YAMLError):
                return dict(yaml.load((folder / f"{name}.yaml").read_bytes(), SafeLoader))
        return {}

    def settings(self, group: str, name: str, depth: int = 8) -> Iterator[str]:
        """The settings in an env's or agent's file, and in the files that it builds on."""
        data = self.read(f"{group}/{name}")
        if depth > 0:  # files may build on each other in a circle
            for parent in data.pop("defaults", ()):
                if isinstance(parent, str):
                    yield from self.settings(group, parent, depth - 1)
        labels = "code", SEARCH_SPACE, CHOSEN_ON, *GROUPS
        yield from (key for key in data.get(group, data) if key not in labels)
