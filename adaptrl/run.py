"""The entrypoint: composes the settings with Hydra, builds the jobs from them, and runs them.

Subcommands are handed on. Heavy imports wait until they are needed, so that --help is quick.
"""

import gc
import importlib
import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import adaptrl
from adaptrl.errors import UserError

# Each is a module with `main(args: list[str]) -> int`.
SUBCOMMANDS = {
    "list": "adaptrl.commands.listing",
    "report": "adaptrl.commands.report",
    "show": "adaptrl.commands.show",
    "rerun": "adaptrl.commands.rerun",
    "figures": "adaptrl.commands.figures",
}

HELP = """\
adaptrl: reinforcement learning with function approximators that adapt their own resolution

Run an experiment:
  adaptrl                                    one seed of xcsf_rtc on maze1
  adaptrl env=maze3 agent=xcsf_rtc seeds=10  ten seeds, on all cores
  adaptrl -m env=maze1,maze3 agent=tile_coding agent.tilings=1,16,256 seeds=10
                                             a sweep over every combination
  adaptrl -m +experiment=NAME                one experiment of a paper
After any failure or Ctrl-C, run the same command again: it goes on where it stopped.

Commands (each has its own --help):
  adaptrl list                               the envs, agents, protocols and experiments
  adaptrl report [DIR ...]                   tables, statistical tests and curves for any runs
  adaptrl show RUN                           what one agent learned
  adaptrl show env=NAME                      an env, before any training
  adaptrl rerun RUN [NAME=VALUE ...]         a stored run again, from its own config.yaml
  adaptrl figures [lanzi | baumann | ...]    the papers' tables and figures

Settings, written NAME=VALUE:
  env=maze1  agent=xcsf_rtc  protocol=...    what to run; the env picks its paper's protocol
  env.NAME  agent.NAME  protocol.NAME        their settings, as in protocol.episodes=500
  seeds=1  first_seed=0                      how many seeds, counted from which
  workers=CORES                              seeds at a time
  out=runs                                   the results folder
  force=false                                compute finished seeds again

Flags:
  -m, --multirun                             sweep over comma-separated values
  --cfg                                      print all settings of the command, and run nothing
  --config-dir DIR                           your own envs and agents, in DIR/env and DIR/agent
  -h, --help, --version"""


def run(args: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    if args and args[0] in SUBCOMMANDS:
        return int(importlib.import_module(SUBCOMMANDS[args[0]]).main(list(args[1:])))
    if {"-h", "--help"} & set(args) or list(args) == ["help"]:
        print(HELP)
        return 0
    if "--version" in args:
        print(f"adaptrl {adaptrl.__version__}")
        return 0

    from adaptrl.commands.training import carry_out
    from adaptrl.settings.build import plan
    from adaptrl.settings.catalogue import Catalogue
    from adaptrl.settings.command import parse

    command = parse(args)
    catalogue = Catalogue(command.config_dir)
    return carry_out(plan(command, catalogue), command, catalogue)


def main() -> NoReturn:
    # Imports make many objects and no garbage; collecting over them is a fifth of a short run.
    gc.set_threshold(100_000)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(141)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt as stop:
        print(
            "\nStopped. Run the same command again to go on from here.", file=sys.stderr, flush=True
        )
        status = 128 + getattr(stop, "number", 2)
        if threading.active_count() > 1:
            os._exit(status)  # a thread that is still compiling would crash an orderly exit
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
