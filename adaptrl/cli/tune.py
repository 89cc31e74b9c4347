"""`adaptrl tune`."""

import argparse
import itertools
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.cli import PHASES, Parser, count
from adaptrl.core.errors import UserError
from adaptrl.core.schema import MAX_SEEDS
from adaptrl.core.text import columns, counted, duration, size, warn

if TYPE_CHECKING:
    from adaptrl.tuning.tuner import Tuner

MAX_TRIALS = 10_000


def main(args: list[str]) -> int:
    """Search the agents' settings, confirm the winners, and write the search's page."""
    options = _parser().parse_intermixed_args(args)
    if max(options.trials, options.batch) > MAX_TRIALS:
        raise UserError(f"--trials and --batch may be at most {MAX_TRIALS:,}")
    if not (options.confirm == 0 or 2 <= options.confirm <= MAX_SEEDS):
        raise UserError(f"--confirm takes 2 to {MAX_SEEDS:,} seeds, or 0 for the search alone")

    from adaptrl.config.command import parse
    from adaptrl.tuning.page import write_page
    from adaptrl.tuning.request import requests
    from adaptrl.tuning.tuner import Tuner

    command = parse(options.words + [f"--config-dir={path}" for path in options.config_dir])
    space = None if options.space is None else Path(options.space).expanduser()
    metric = "total_reward" if options.metric == "return" else options.metric
    asked = requests(command, space, options.per_env)
    tuner = Tuner(command, asked, options.score, metric, options.batch, options.phase)
    if options.dry_run:
        return _describe(tuner, options.trials, options.confirm)
    tuner.run(options.trials, options.confirm)
    line = shlex.join(["adaptrl", "tune", *args])
    summary = write_page(tuner, options.trials, options.confirm, line)
    for warning in dict.fromkeys(tuner.warnings):
        warn(warning)
    print(summary)
    return 0


def _describe(tuner: "Tuner", most_trials: int, confirm: int) -> int:
    """For --dry-run: print a line for each agent on each env, and the totals."""
    from adaptrl.cli.dry_run import Seconds, total_time
    from adaptrl.engine import resources
    from adaptrl.engine.costs import expected_cost
    from adaptrl.tuning.search_space import count_combinations

    rows = [("env", "agent", "trials", "seeds", "CPU time", "disk")]
    jobs = []
    seconds: list[Seconds] = []  # of each seed
    all_trials, all_bytes = 0, 0.0
    for group, agent in itertools.product(tuner.groups, tuner.agents):
        trials = int(min(most_trials, 1 + count_combinations(group.request.spaces[agent])))
        all_trials += trials
        for env, job in zip(group.envs, group.request.defaults[agent], strict=True):
            jobs.append(job)
            confirmed = 2 * confirm  # of the defaults and the winner; only these save agents
            seeds = trials * len(job.seeds) + confirmed
            cost = expected_cost(job)
            seconds += [cost.seconds if cost else None] * seeds
            time = disk = "unknown"
            if cost:
                stored_bytes = seeds * cost.table_bytes + confirmed * cost.agent_bytes
                all_bytes += stored_bytes
                time, disk = duration(seeds * cost.seconds), size(stored_bytes)
            rows.append((env, agent, str(trials), str(seeds), time, disk))

    print(columns(rows))
    print(f"At most {counted(all_trials, 'trial')} and {counted(len(seconds), 'seed')}.")
    print(total_time(seconds, None if tuner.command.options.launcher else resources.workers(jobs)))
    if all_bytes:
        print(f"Disk: about {size(all_bytes)}.")
        print("Both are scaled from stored runs, and may be off severalfold.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        "adaptrl tune",
        usage="adaptrl tune env=A[,B] agent=X[,Y] [NAME=VALUE ...] [options]",
        description="Search each agent's settings with the same budget, then run the winners and "
        "the defaults on fresh seeds. The same command goes on where it stopped; with your own "
        "code, add reuse=true.",
    )
    add = parser.add_argument
    add(
        "words", nargs="*", metavar="NAME=VALUE",
        help="as for a run; seeds=3 are those of a trial. 'agent.NAME=interval(0,1)' and "
        "agent.NAME=1,4,16 search a setting, and a single value fixes it",
    )  # fmt: skip
    add("--trials", type=count, default=50, metavar="N", help="for each agent (default: 50)")
    add("--confirm", type=int, default=30, metavar="N", help="fresh seeds (default: 30)")
    add("--per-env", action="store_true", help="search each env apart, not one setting for all")
    add("--dry-run", action="store_true", help="only estimate the trials, seeds, time and disk")
    add("--space", metavar="FILE", help="a YAML file with the values to search")
    measures = "area", "first", "last", "curve"
    add("--score", choices=measures, default="area", help="the measure (default: area)")
    add("--phase", choices=PHASES, help="score the tests (the default) or the learning episodes")
    add("--metric", metavar="COLUMN", help="score another column, such as neurons")
    add("--batch", type=count, default=8, metavar="N", help="most trials a round (default: 8)")
    add("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="your own files")
    return parser
