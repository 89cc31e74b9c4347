"""Tab completion, through Hydra's flag: `adaptrl -sc install=bash`.

It must answer at once, so it reads the YAML files itself, and imports neither Hydra nor Numba.
"""

import contextlib
import importlib
import io
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from adaptrl.core import CONF, FLAGS
from adaptrl.core.errors import UserError
from adaptrl.core.schema import CHOSEN_ON, GROUPS, SEARCH_SPACE
from adaptrl.core.yaml_files import SafeLoader

LAUNCHERS = ("submitit_local", "submitit_slurm")
TAKE_SETTINGS = ("rerun", "figures", "show", "evaluate", "import", "tune")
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


def main(args: list[str], commands: Mapping[str, str]) -> int:
    """Print a shell's script, or the words that complete a line. `commands` maps to modules."""
    if args in (["query=bash"], ["query=zsh"]):
        words, last, quote = _split(os.environ.get("COMP_LINE", ""))
        offered = _candidates(words[1:], last, commands) if words else ()
        for word in sorted({w for w in offered if w.startswith(last) and w.isprintable()}):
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


def _candidates(words: list[str], last: str, commands: Mapping[str, str]) -> Iterator[str]:
    command = words[0] if words and words[0] in commands else None
    if last.startswith("-"):
        yield from _flags(commands[command]) if command else FLAGS
        return
    if (command and command not in TAKE_SETTINGS) or words[-1:] in (["--config-dir"], ["-cd"]):
        return
    if not words:
        yield from commands
    own = re.findall(r"^(?:--config-dir|-cd)[\n=](.+)", "\n".join(words), re.MULTILINE)
    files = Files([CONF, *(Path(os.path.expandvars(folder)).expanduser() for folder in own[-1:])])
    key, equals, value = last.partition("=")
    if equals:
        typed = f"{key}={value[: value.rfind(',') + 1]}"
        names = files.choices(key.lstrip("+")) + [*LAUNCHERS] * (key == "hydra/launcher")
        yield from (typed + name for name in names)
        return
    chosen = dict(word.lstrip("+").partition("=")[::2] for word in words)
    group = key.partition(".")[0]
    if "." in key and group in GROUPS:
        default = next(entry[group] for entry in files.read("config")["defaults"] if group in entry)
        for name in chosen.get(group, default).split(","):
            yield from (f"{group}.{setting}=" for setting in files.settings(group, name))
    elif last or not command:  # else the shell offers folders
        yield from (f"{name}=" for name in files.read("config") if name != "defaults")
        yield from (name + ending for name in GROUPS for ending in "=.")
        yield from ("+experiment=", "hydra/launcher=")


def _flags(module: str) -> list[str]:
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        importlib.import_module(f"adaptrl.cli.{module}").main(["--help"])
    return re.findall(r"--[a-z][a-z-]*", text.getvalue())


class Files:
    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders

    def choices(self, group: str) -> list[str]:
        if not re.fullmatch(r"\w[\w/]*", group):
            return []
        return [path.stem for own in self.folders for path in own.glob(f"{group}/[!_.]*.yaml")]

    def read(self, name: str) -> dict[str, Any]:
        for folder in self.folders:
            with contextlib.suppress(OSError, ValueError, TypeError, yaml.YAMLError):
                return dict(yaml.load((folder / f"{name}.yaml").read_bytes(), SafeLoader))
        return {}

    def settings(self, group: str, name: str, depth: int = 8) -> Iterator[str]:
        """The settings in an env's or agent's file, and in the files that it builds on."""
        data = self.read(f"{group}/{name}")
        for parent in data.pop("defaults", ()) if depth else ():
            if isinstance(parent, str):
                yield from self.settings(group, parent, depth - 1)
        labels = "code", SEARCH_SPACE, CHOSEN_ON, *GROUPS
        yield from (key for key in data.get(group, data) if key not in labels)
