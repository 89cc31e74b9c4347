"""`adaptrl tune`."""

import argparse
import shlex
from pathlib import Path

from adaptrl.cli import Parser, count
from adaptrl.core.errors import UserError
from adaptrl.core.schema import MAX_SEEDS
from adaptrl.core.text import warn

MAX_TRIALS = 10_000


def main(args: list[str]) -> int:
    options = _parser().parse_intermixed_args(args)
    if max(options.trials, options.batch) > MAX_TRIALS:
        raise UserError(f"--trials and --batch may be at most {MAX_TRIALS:,}")
    if not (options.confirm == 0 or 2 <= options.confirm <= MAX_SEEDS):
        raise UserError(f"--confirm takes 2 to {MAX_SEEDS:,} seeds, or 0 for the search alone")

    from adaptrl.config.command import parse
    from adaptrl.tuning.page import write_page
    from adaptrl.tuning.tuner import Tuner

    command = parse(options.words + [f"--config-dir={own}" for own in options.config_dir])
    space = None if options.space is None else Path(options.space).expanduser()
    metric = "total_reward" if options.metric == "return" else options.metric
    tuner = Tuner(command, space, options.score, metric, options.batch)
    tuner.run(options.trials, options.confirm)
    line = shlex.join(["adaptrl", "tune", *args])
    summary = write_page(tuner, options.trials, options.confirm, line)
    for warning in dict.fromkeys(tuner.warnings):
        warn(warning)
    print(summary)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        "adaptrl tune",
        usage="adaptrl tune env=A[,B] agent=X[,Y] [NAME=VALUE ...] [options]",
        description="Search each agent's settings with the same budget, then run the winners and "
        "the defaults on fresh seeds. The same command goes on where it stopped.",
    )
    add = parser.add_argument
    add(
        "words", nargs="*", metavar="NAME=VALUE",
        help="as for a run; seeds=3 are those of a trial. 'agent.NAME=interval(0,1)' and "
        "agent.NAME=1,4,16 search a setting, and a single value fixes it",
    )  # fmt: skip
    add("--trials", type=count, default=50, metavar="N", help="for each agent (default: 50)")
    add("--confirm", type=int, default=30, metavar="N", help="fresh seeds (default: 30)")
    add("--space", metavar="FILE", help="a YAML file with the values to search")
    measures = "area", "first", "last", "curve"
    add("--score", choices=measures, default="area", help="the measure (default: area)")
    add("--metric", metavar="COLUMN", help="score another column, such as neurons")
    add("--batch", type=count, default=8, metavar="N", help="most trials a round (default: 8)")
    add("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="your own files")
    return parser
