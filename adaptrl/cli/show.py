"""`adaptrl show RUN` and `adaptrl show env=NAME`."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.text import printable, warn

if TYPE_CHECKING:
    from adaptrl.present.publish import Content

Showing = tuple[str, Path, list["Content"]]  # the title, the default folder, the content


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl show",
        usage="adaptrl show RUN [--seed N] [--animate] [--slice SLICE] [--out DIR] "
        "[--trust-code]\n"
        "       adaptrl show env=NAME [env.NAME=VALUE ...] [--config-dir DIR] [--slice SLICE] "
        "[--out DIR]",
        description="Draw what one agent learned, or an env and its optimal values.",
    )
    parser.add_argument("words", nargs="+", metavar="RUN | env=NAME", help="a run folder or an env")
    parser.add_argument("--seed", type=int, metavar="N", help="default: the first finished seed")
    parser.add_argument(
        "--slice", help="the plane to draw, with a colon for each of its two axes: --slice=:,0,:,0"
    )
    parser.add_argument("--animate", action="store_true", help="also a GIF of how the seed learned")
    parser.add_argument("--out", metavar="DIR", help="default: a folder in runs/show")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    parser.add_argument(
        "--trust-code", action="store_true", help="allow the code that the run holds or names"
    )
    options = parser.parse_intermixed_args(args)

    from adaptrl.config.command import split
    from adaptrl.present.page import Notice
    from adaptrl.present.publish import publish

    is_setting = split(options.words[:1])[1]
    title, default, contents = _env(options) if is_setting else _run(options)
    out = Path(options.out).expanduser() if options.out else default
    page = publish("show", title, contents, out)
    for line in (line for part in contents if isinstance(part, Notice) for line in part.lines):
        warn(line)
    print(f"{printable(title)}\nPictures: {page}")
    return 0


def _run(options: argparse.Namespace) -> Showing:
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.present.pictures.gallery import of_agent
    from adaptrl.runs.folder import RunFolder

    place, *others = options.words
    if others:
        raise UserError(f"show takes one run and no settings for it; leave out {others[0]}")
    folder = RunFolder(place)
    names = [f"{group}={folder.config[group].get('name')}" for group in ("env", "agent")]
    first = min(folder.seeds("agents") or folder.seeds(), default=0)
    seed = first if options.seed is None else options.seed
    modules = Catalogue(options.config_dir).module_folders
    contents = of_agent(folder, seed, options.slice, options.trust_code, modules, options.animate)
    name = folder.path.resolve().name
    return (
        f"{' '.join(names)}, seed {seed} of {name}",
        Path("runs/show", name, f"seed_{seed:04d}"),
        contents,
    )


def _env(options: argparse.Namespace) -> Showing:
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.config.command import parse, single_values
    from adaptrl.config.compose import compose_env
    from adaptrl.present.pictures.gallery import of_env

    words = parse(options.words).overrides
    strays = [word for word in options.words if not re.match(r"\+*(env|protocol)[.=]", word)]
    strays += ["--seed"] * (options.seed is not None) + ["--animate"] * options.animate
    if strays:
        raise UserError(
            f"{strays[0]} has no part in drawing an env; "
            "to see an agent, name its run folder, and to choose the place, use --out DIR"
        )
    catalogue = Catalogue(options.config_dir)
    job = compose_env(single_values(words, catalogue, "show draws one env at a time"), catalogue)
    title = " ".join([f"env={job.names['env']}", *job.changed])
    return title, Path("runs/show", job.names["env"]), list(of_env(job, options.slice))
