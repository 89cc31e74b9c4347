"""`adaptrl import`: store another library's logs as a run, for reports."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.text import columns, printable, warn

if TYPE_CHECKING:
    from adaptrl.importing.store import ImportedRun

COLUMN_KEYS = ("total_reward", "steps", "total_steps", "seed")


def _parser() -> Parser:
    parser = Parser(
        "adaptrl import",
        usage="adaptrl import PATH ... env=NAME [env.NAME=VALUE ...] --name NAME [options]",
        description="Store another library's logs as a run, for reports: Stable-Baselines3's "
        "Monitor files and evaluations.npz, TensorBoard's event files, or any table of episodes or "
        "of mean returns.",
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="PATH", help="logs or folders of them, and their env")
    add("--name", required=True, help="what reports call the agent")
    add(
        "--column",
        action="append",
        default=[],
        metavar="KEY=NAME",
        help="a table's column or an event file's tag for total_reward, steps (an episode's "
        "length), total_steps (the steps so far) or seed; repeat it for each",
    )
    add("--phase", choices=("learn", "test"), help="whether a log holds training or frozen tests")
    add(
        "--vectorised",
        choices=("yes", "no"),
        help="whether numbered Monitor files are the envs of one run; default: by their times",
    )
    add(
        "--resumed",
        choices=("yes", "no"),
        help="whether steps that come again in a folder of event files are of the same run",
    )
    add("--out", metavar="DIR", help="the results folder; default: runs")
    add("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    return parser


def main(args: list[str]) -> int:
    """Store another library's logs as a run. Returns the exit status."""
    options = _parser().parse_intermixed_args(args)

    from adaptrl.config.catalogue import Catalogue
    from adaptrl.config.command import paths_and_overrides, single_values
    from adaptrl.importing.finding import Options, read_logs
    from adaptrl.importing.store import store
    from adaptrl.importing.task import read_task

    path_words, settings = paths_and_overrides(options.words)
    paths = [Path(word).expanduser() for word in path_words]
    for word in settings:
        if not re.match(r"\+*(env[.=]|protocol\.max_steps=|out=)", word):
            is_column = word.partition("=")[0] in COLUMN_KEYS
            way_out = f"write --column {word}" if is_column else "give only the env and its cap"
            raise UserError(f"{word} has no part in an import; {way_out}")
    if not paths or not any(re.match(r"\+*env(\.map)?=", word) for word in settings):
        raise UserError("import needs files, and the env that they were made on, as env=NAME")
    catalogue = Catalogue(options.config_dir)
    if not options.name.strip() or options.name in catalogue.files("agent"):
        raise UserError(f"--name {options.name!r} is empty or one of our agents; choose another")
    overrides = single_values(settings, catalogue, "import takes one env")
    if options.out:
        overrides["out"] = options.out
    task = read_task(overrides, catalogue)
    log_options = Options(
        _column_names(options.column),
        options.phase,
        _yes_or_no(options.vectorised),
        _yes_or_no(options.resumed),
    )
    logs = read_logs(paths, log_options, task.cap)
    for run in store(logs, task, options.name):
        _show(run)
    return 0


def _yes_or_no(answer: str | None) -> bool | None:
    return None if answer is None else answer == "yes"


def _column_names(words: Sequence[str]) -> dict[str, list[str]]:
    """The names that --column gives for each key."""
    names: dict[str, list[str]] = {}
    for word in words:
        key, _, name = (part.strip() for part in word.partition("="))
        if not name:
            raise UserError(f"--column {word} names no column; write --column total_reward=NAME")
        if key not in COLUMN_KEYS:
            way_out = "write total_reward" if key == "return" else suggest(key, COLUMN_KEYS)
            raise UserError(f"--column {word}: {key} is unknown; {way_out}")
        if key in names and key != "total_reward":
            raise UserError(f"--column names {key} twice; give it once")
        names.setdefault(key, []).append(name)
    return names


def _show(run: "ImportedRun") -> None:
    """Print what became of each log of an imported run."""
    agent = run.config["agent"]
    rows = [("seed", "rows", "steps", "", "from")]
    for seed, (log, outcome) in sorted(run.outcomes.items()):
        files = str(log.path)
        if len(log.paths) > 1:
            files += f" to {log.paths[-1].name}"
        numbers = str(seed), f"{len(log.rows):,}", f"{log.total_steps:,}"
        rows.append((*numbers, outcome, printable(files)))
    print(f"{printable(agent['name'])}: {run.kind}\n{columns(rows, '  ')}")
    print(f"Results: {run.folder.path}")
    if "env_id" in agent:
        warn(f"these logs are of the retired {agent['env_id']}, and reports mark them as that")
