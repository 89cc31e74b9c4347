"""`adaptrl show RUN` and `adaptrl show env=NAME`."""

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.commands import Parser
from adaptrl.errors import UserError

if TYPE_CHECKING:
    from adaptrl.drawing.exhibits import Exhibit

Showing = tuple[str, Path, Iterable["Exhibit"]]  # the title, the default folder, the content


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl show",
        usage="adaptrl show RUN [--seed N] [--slice SLICE] [--out DIR] [--trust-code]\n"
        "       adaptrl show env=NAME [env.NAME=VALUE ...] [--config-dir DIR] [--slice SLICE] "
        "[--out DIR]",
        description="Draw what one agent learned, or an env and its optimal values.",
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="+", metavar="RUN | env=NAME", help="a run folder or an env")
    parser.add_argument("--seed", type=int, metavar="N", help="default: the first finished seed")
    parser.add_argument(
        "--slice", help="the plane to draw, with a colon for each of its two axes: --slice=:,0,:,0"
    )
    parser.add_argument("--out", metavar="DIR", help="default: a folder in runs/show")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    parser.add_argument(
        "--trust-code", action="store_true", help="allow the code that the run holds or names"
    )
    options = parser.parse_intermixed_args(args)

    from adaptrl.analysis.page import Notice, write_page
    from adaptrl.drawing.exhibits import publish

    first = options.words[0]
    is_setting = re.match(r"[\w.+]+=", first) and not Path(first).is_dir()
    title, default, exhibits = _env(options) if is_setting else _run(options)
    out = Path(options.out).expanduser() if options.out else default
    blocks = list(publish(exhibits, out))
    write_page(out / "index.html", title, blocks)
    for line in (line for block in blocks if isinstance(block, Notice) for line in block.lines):
        print(line, file=sys.stderr)
    print(f"{title}\nPictures: {out / 'index.html'}")
    return 0


def _run(options: argparse.Namespace) -> Showing:
    from adaptrl.drawing.gallery import of_agent
    from adaptrl.store.folder import RunFolder

    place, *others = options.words
    if others:
        raise UserError(f"show takes one run and no settings for it; leave out {others[0]}")
    folder = RunFolder(place)
    names = [f"{group}={folder.config[group].get('name')}" for group in ("env", "agent")]
    seed = options.seed if options.seed is not None else min(folder.seeds(), default=0)
    exhibits = of_agent(folder, seed, options.slice, options.trust_code)
    name = folder.path.resolve().name
    return (
        f"{' '.join(names)}, seed {seed} of {name}",
        Path("runs/show", name, f"seed_{seed:04d}"),
        exhibits,
    )


def _env(options: argparse.Namespace) -> Showing:
    from adaptrl.drawing.gallery import of_env
    from adaptrl.settings.build import compose_job
    from adaptrl.settings.catalogue import Catalogue
    from adaptrl.settings.command import expand, parse, read_overrides

    words = parse(options.words).overrides
    strays = [word for word in words if not re.match(r"\+*(env|protocol)[.=]", word)]
    if strays or options.seed is not None:
        raise UserError(
            f"{strays[0] if strays else '--seed'} has no part in drawing an env; "
            "to see an agent, name its run folder, and to choose the place, use --out DIR"
        )
    catalogue = Catalogue(options.config_dir)
    overrides, *others = expand(read_overrides(words, catalogue, sweeping=True))
    if others:
        raise UserError("show draws one env at a time; give each setting one value")
    # A job needs an agent, and this one suits any env.
    job = compose_job(overrides | {"agent": "grid_q"}, catalogue)
    title = " ".join([f"env={job.names['env']}", *job.changed])
    return title, Path("runs/show", job.names["env"]), of_env(job, options.slice)
