"""`adaptrl export RUN`."""

import argparse
import functools
from pathlib import Path

from adaptrl.cli import Parser, count

MAX_NEURONS = 256


def main(args: list[str]) -> int:
    """Find a small controller for a saved agent, and write it. Returns the exit status."""
    parser = Parser(
        "adaptrl export",
        usage="adaptrl export RUN [--seed N] [--neurons N] [--within PERCENT] [options]",
        description="Find a few neurons that play like a saved agent, and write them as Python "
        "and C. The exit status is 1 if they do not match the agent.",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add("--seed", type=int, metavar="N", help="default: the first with a saved agent")
    add("--neurons", type=_neurons, metavar="N", help="default: the fewest that match the agent")
    add(
        "--within",
        type=_percent,
        default=5,
        metavar="PERCENT",
        help="by how much the score may fall short of the agent's; default: 5",
    )
    add("--out", metavar="DIR", help="default: a folder in runs/export")
    add("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    add("--trust-code", action="store_true", help="allow the code that the run holds or names")
    options = parser.parse_args(args)

    from adaptrl.config.catalogue import Catalogue
    from adaptrl.engine.player import with_player
    from adaptrl.engine.stored_agent import chosen_seed
    from adaptrl.export.command import export
    from adaptrl.present.outputs import PAGE, refuse_to_overwrite
    from adaptrl.present.terminal import section

    chosen = chosen_seed(options.run, options.seed)
    out = Path(options.out or chosen.place_in("runs/export")).expanduser()
    refuse_to_overwrite(out, {"controller.py", "controller.c", PAGE})  # before the long search
    search_and_write = functools.partial(
        export, title=chosen.title, size=options.neurons, tolerance=options.within / 100, out=out
    )
    modules = Catalogue(options.config_dir).module_folders
    # This loads the saved agent and its env, and passes them on as one `Player`.
    scores, page = with_player(
        chosen.folder, chosen.seed, search_and_write, options.trust_code, modules
    )
    print(section(chosen.title, scores.sentences(), scores.table()))
    print(f"\nController: {out / 'controller.py'}\nPage: {page}")
    return 0 if scores.matches else 1


def _neurons(text: str) -> int:
    return count(text, MAX_NEURONS)


def _percent(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 0 to 100")
