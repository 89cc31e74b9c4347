"""The entrypoint: hands a command line to its module in `cli`.

Heavy imports wait until they are needed, so that --help is quick.
"""

import gc
import importlib
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from adaptrl.cli import SUBCOMMANDS, chosen_command
from adaptrl.core import VERSION
from adaptrl.core.errors import UserError, suggest

COMPLETION = ("-sc", "--shell-completion")  # the flags for tab completion
SIGNALLED = 128  # a shell's exit status after a signal is this plus the signal's number
BROKEN_PIPE = SIGNALLED + 13  # Windows has no signal.SIGPIPE

HELP = """\
adaptrl: reinforcement learning with function approximators that adapt their own resolution

Run an experiment:
  adaptrl                                    one seed of xcsf_rtc on maze1
  adaptrl env=maze3 agent=xcsf_rtc seeds=10  ten seeds, on all cores
  adaptrl -m env=maze1,maze3 agent=tile_coding agent.tilings=1,16,256 seeds=10
                                             a sweep over every combination
  adaptrl -m +experiment=NAME                one experiment of a paper
After any failure or Ctrl-C, run the same command again: it keeps what was done, and goes on.
With your own env or agent, add reuse=true for that.

Commands (each has its own --help):
  adaptrl list                               the envs, agents, protocols and experiments
  adaptrl status [DIR ...]                   each run's seeds: done, running, failed, stale, damaged
  adaptrl report [DIR ...]                   tables, statistical tests and curves for any runs
  adaptrl tune env=NAME agent=A,B            search each agent's settings, and confirm the winners
  adaptrl evaluate RUN ...                   saved agents, frozen, on fresh starts
  adaptrl import PATH ... env=NAME --name X  another library's logs, for reports
  adaptrl export RUN                         a few neurons that play like an agent, as Python and C
  adaptrl show RUN [--animate] [--video]     what one agent learned, how, and how it plays
  adaptrl show env=NAME                      an env, before any training
  adaptrl rerun RUN [NAME=VALUE ...]         a stored run again, from its own config.yaml
  adaptrl figures [lanzi | baumann | ...]    the papers' tables and figures

Settings, written NAME=VALUE:
  env=maze1  agent=xcsf_rtc  protocol=...    what to run; the env picks its paper's protocol
  env.NAME  agent.NAME  protocol.NAME        their settings, as in protocol.episodes=500
  seeds=1  first_seed=0                      how many seeds, counted from which
  protocol.total_steps=N                     a budget of steps, in place of episodes
  init=RUN                                   go on learning from that run's agents
  workers=CORES                              seeds at a time
  out=runs                                   the results folder
  force=false                                true: compute all seeds again; stale: only stale ones
  reuse=false                                true: use what earlier commands stored with your code

Flags:
  -m, --multirun                             sweep over comma-separated values
  --cfg                                      print all settings of the command, and run nothing
  --dry-run                                  print what it would compute and reuse; write nothing
  --config-dir DIR                           your own envs and agents, in DIR/env and DIR/agent
  -sc install=bash                           tab completion: eval "$(adaptrl -sc install=bash)"
  -h, --help, --version"""


def run(args: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    command = chosen_command(args)
    first = args[0] if args else ""
    if first in COMPLETION:
        from adaptrl.cli import completion

        return completion.main(list(args[1:]))
    is_flag_or_setting = first.startswith(("-", "~")) or "=" in first
    if first in SUBCOMMANDS:
        args = args[1:]
    elif args and first != "help" and not is_flag_or_setting:
        raise UserError(
            f"{first} is not a command; {suggest(first, [*SUBCOMMANDS, 'help'])} "
            "(for an experiment, write NAME=VALUE without spaces, as in env=maze3)"
        )
    elif first == "help" or "-h" in args or "--help" in args:
        print(HELP)
        return 0
    elif "--version" in args:
        print(f"adaptrl {VERSION}")
        return 0
    from adaptrl.user.processes import sharing_servers

    # If the words hint at a user's code, its server starts while this process does its imports.
    hint = re.search(r"--config-dir|--trust-code|env(\.id)?=[\w.]+:", " ".join(args))
    with sharing_servers(start_one=bool(hint) and command.runs_seeds):
        module = importlib.import_module(f"adaptrl.cli.{command.module}")
        return int(module.main(list(args)))


def _advice_after_stop(stop: KeyboardInterrupt, args: Sequence[str]) -> str:
    """The command that goes on after a stop, or else why there is none."""
    if chosen_command(args).writes_only_at_end:
        return "Nothing was written."
    # `engine.reuse.advising` attaches these. None means that no command can go on, as a note says.
    overrides = getattr(stop, "overrides", [])
    if overrides is None:
        return f"{stop.__notes__[0].capitalize()}."
    replaced = tuple(override.partition("=")[0] + "=" for override in overrides)
    kept = [word for word in args if not word.lstrip("+").startswith(replaced)]
    advice = "Run the same command again to go on from here:"
    if overrides == ["reuse=true"]:
        advice = "If your data is the same as for your earlier commands, go on with:"
    elif overrides:
        advice = "To go on from here, run:"
    return f"{advice}\n{shlex.join(['adaptrl', *kept, *overrides])}"


def main() -> NoReturn:
    """The program `adaptrl`: run its command line, print any error in one line, and exit."""
    # Imports make many objects and no garbage; collecting over them is a fifth of a short run.
    gc.set_threshold(100_000)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(BROKEN_PIPE)
    except (UserError, OSError) as error:
        print(f"{getattr(error, 'traceback', '')}error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt as stop:
        print(f"\nStopped. {_advice_after_stop(stop, sys.argv[1:])}", file=sys.stderr, flush=True)
        signal_number = next((arg for arg in stop.args if isinstance(arg, int)), signal.SIGINT)
        status = SIGNALLED + signal_number
        if threading.active_count() > 1:
            os._exit(status)  # a thread that is still compiling would crash an orderly exit
    gc.freeze()  # Python need not collect garbage as it exits
    sys.exit(status)


if __name__ == "__main__":
    main()
