"""`adaptrl figures`: run what the papers' tables and figures lack, and draw them."""

import argparse
import sys
from pathlib import Path

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.text import warn

FEW_SEEDS = (
    "Some runs have fewer seeds than the paper's, so means are noisier and verdicts that need "
    "significance may fail for that alone. For the papers' counts, use --seeds paper."
)


def _seeds(text: str) -> int | str:
    if text == "paper":
        return text
    if not (text.isdecimal() and 1 <= int(text) <= 100_000):
        raise argparse.ArgumentTypeError(f"{text} is neither a count from 1 to 100000 nor `paper`")
    return int(text)


def _parser() -> Parser:
    parser = Parser(
        "adaptrl figures",
        usage="adaptrl figures [PAPER[/ITEM] ...] [--reading default|literal|both] "
        "[--seeds N|paper] [--out DIR] [--force] [--dry-run] [NAME=VALUE ...]",
        description="The papers' tables and figures, with their numbers and claims beside ours. "
        "Missing seeds are run, and finished ones reused. Settings such as out=FOLDER, workers=4, "
        "force=stale or protocol.episodes=100 apply to every run.",
    )
    parser.add_argument(
        "words",
        nargs="*",
        metavar="PAPER[/ITEM]",
        help="lanzi, baumann, or a part such as lanzi/table1, baumann/figure9 or lanzi/claims; "
        "default: both papers. robustness tests the maze claims on random layouts. auto sets "
        "auto and multiscale beside the papers' agents",
    )
    parser.add_argument(
        "--reading",
        choices=("default", "literal", "both"),
        help="literal: the agents as printed; default: default, and both for robustness",
    )
    parser.add_argument(
        "--seeds",
        type=_seeds,
        metavar="N|paper",
        help="seeds a run; default: 10, and fewer for robustness",
    )
    parser.add_argument("--out", metavar="DIR", help="for the page; default: runs/figures")
    parser.add_argument("--force", action="store_true", help="compute finished seeds again")
    parser.add_argument("--dry-run", action="store_true", help="say what would be computed")
    return parser


def main(args: list[str]) -> int:
    """Run what the papers' tables and figures need, and draw them. Returns the exit status."""
    options = _parser().parse_intermixed_args(args)

    from adaptrl.cli import dry_run
    from adaptrl.config.command import parse
    from adaptrl.config.mappings import READINGS
    from adaptrl.papers.results import Results
    from adaptrl.papers.suite import (
        choose,
        contents,
        require,
        require_retrials,
        suites_with_retrials,
    )
    from adaptrl.present.publish import publish

    readings: tuple[str, ...] = ()
    if options.reading:
        readings = READINGS if options.reading == "both" else (options.reading,)
    chosen = choose([word for word in options.words if "=" not in word], readings)
    command = parse([word for word in options.words if "=" in word])
    if command.options.sweep or command.sweep:
        raise UserError("figures cannot sweep; give each setting one value")
    overrides = [*command.overrides, "force=true"] if options.force else command.overrides
    results = Results(overrides, command.catalogue)
    if "seeds" in results.given:
        raise UserError("seeds= is not a setting of figures; write --seeds N or --seeds paper")
    if "reading" in results.given:
        raise UserError("reading= is not a setting of figures; write --reading literal")
    require(chosen, results, options.seeds)
    if options.dry_run:
        status = dry_run.describe(command, list(results.jobs.values()))
        if suites_with_retrials(chosen):
            print("A claim that fails as printed adds runs: its own, under each open point.")
        return status
    out = Path(options.out).expanduser() if options.out else results.folder / "figures"
    out.mkdir(parents=True, exist_ok=True)  # fail now, not after the runs

    # A figure without its failed seeds would look better than the truth, so there is none.
    causes = results.compute(command)
    if not causes:
        require_retrials(chosen, results)
        causes = results.compute(command, needs_means=False)
    if causes:
        for cause in causes:
            print(f"error: {cause}", file=sys.stderr)
        return 1

    runs = results.runs()
    warnings = [warning for run in runs for warning in run.warnings]
    if changed := results.changes():
        warnings.insert(
            0, f"Settings were changed, so these are not the papers' experiments: {changed}"
        )
    notices = [*warnings, FEW_SEEDS] if results.short_of_seeds else warnings
    title = "The papers' tables and figures"
    page = publish("figures", title, contents(chosen, results, notices), out)
    for warning in warnings:
        warn(warning)
    print(f"{len(runs)} runs, {sum(len(run.seeds) for run in runs)} seeds\nFigures: {page}")
    return 0
