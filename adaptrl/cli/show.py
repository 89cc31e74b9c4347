"""`adaptrl show`: draw what one agent learned, or an env before any training."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.text import printable, warn

if TYPE_CHECKING:
    from adaptrl.config.job import Job
    from adaptrl.present.publish import Content

Shown = tuple[str, Path, list[str]]  # the title, the page, and its warnings


def main(args: list[str]) -> int:
    """Draw or film a saved agent, or draw an env. Returns the exit status."""
    parser = Parser(
        "adaptrl show",
        usage="adaptrl show RUN [--seed N] [--animate] [--video] [--slice SLICE] [--out DIR] "
        "[--trust-code]\n"
        "       adaptrl show env=NAME [env.NAME=VALUE ...] [--config-dir DIR] [--slice SLICE] "
        "[--out DIR]",
        description="Draw what one agent learned, or an env and its optimal values.",
    )
    parser.add_argument("words", nargs="+", metavar="RUN | env=NAME", help="a run folder or an env")
    parser.add_argument("--seed", type=int, metavar="N", help="default: the first with an agent")
    parser.add_argument(
        "--slice", help="the plane to draw, with a colon for each of its two axes: --slice=:,0,:,0"
    )
    parser.add_argument("--animate", action="store_true", help="also a GIF of how the seed learned")
    parser.add_argument("--video", action="store_true", help="also a GIF of how the agent plays")
    parser.add_argument("--out", metavar="DIR", help="default: a folder in runs/show")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    parser.add_argument(
        "--trust-code", action="store_true", help="allow the code that the run holds or names"
    )
    options = parser.parse_intermixed_args(args)

    from adaptrl.config.command import paths_and_overrides

    paths, _ = paths_and_overrides(options.words[:1])
    title, page, notices = _show_run(options) if paths else _show_env(options)
    for line in notices:
        warn(line)
    print(f"{printable(title)}\nPictures: {page}")
    return 0


def _publish(title: str, contents: list["Content"], out: str | Path) -> Shown:
    from adaptrl.present.page import Notice
    from adaptrl.present.publish import publish

    page = publish("show", title, contents, Path(out).expanduser())
    notices: list[str] = []
    for content in contents:
        if isinstance(content, Notice):
            notices += content.lines
    return title, page, notices


def _show_run(options: argparse.Namespace) -> Shown:
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.engine.stored_agent import chosen_seed
    from adaptrl.present.page import Paragraph
    from adaptrl.present.pictures.gallery import agent_page, job_to_draw
    from adaptrl.present.pictures.video import video

    run, *strays = options.words
    if strays:
        raise UserError(f"show takes one run and no settings for it; leave out {strays[0]}")
    chosen = chosen_seed(run, options.seed)
    folder, seed = chosen
    title = chosen.title
    out = options.out or chosen.place_in("runs/show")
    modules = Catalogue(options.config_dir).module_folders
    trust_code = options.trust_code
    job = job_to_draw(folder, trust_code, modules, options.animate, options.video)
    films: list[Content] = [video(folder, seed, trust_code, modules)] if options.video else []

    def draw(job: "Job | None") -> Shown:
        try:
            contents = agent_page(folder, seed, job, options.slice, trust_code, options.animate)
        except UserError as error:  # an agent that has only a policy can still be filmed
            if not films or options.animate or options.slice:
                raise
            contents = [Paragraph(f"There are no other pictures: {error}.")]
        return _publish(title, [*films, *contents], out)

    return job.call(draw, seed) if job else draw(None)


def _show_env(options: argparse.Namespace) -> Shown:
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.config.command import parse, single_values
    from adaptrl.config.compose import compose_env
    from adaptrl.present.pictures.gallery import env_page

    words = parse(options.words).overrides
    strays = [word for word in options.words if not re.match(r"\+*(env|protocol)[.=]", word)]
    flags = {
        "--seed": options.seed is not None,
        "--animate": options.animate,
        "--video": options.video,
    }
    strays += [flag for flag, is_given in flags.items() if is_given]
    if strays:
        raise UserError(
            f"{strays[0]} has no part in drawing an env; "
            "to see an agent, name its run folder, and to choose the place, use --out DIR"
        )
    catalogue = Catalogue(options.config_dir)
    job = compose_env(single_values(words, catalogue, "show draws one env at a time"), catalogue)
    title = " ".join([f"env={job.names['env']}", *job.changed])
    out = options.out or Path("runs/show", job.names["env"])
    return job.call(lambda job: _publish(title, list(env_page(job, options.slice)), out), seed=0)
