"""`adaptrl evaluate RUN ...`."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from adaptrl.cli import Parser, seed_range
from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, printable, trials_left_out, warn

if TYPE_CHECKING:
    import pandas as pd

    from adaptrl.runs.evaluations import Evaluation

EPISODES, MAX_EPISODES = 1000, 100_000


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl evaluate",
        usage="adaptrl evaluate RUN ... [--episodes N] [--seeds A:B] [--out DIR] "
        "[env.NAME=VALUE ...]",
        description="Play saved agents, frozen, on fresh starts that all of them share.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="RUN", help="runs or folders of runs, and changes to the env")
    add("--episodes", type=int, default=EPISODES, metavar="N", help="a seed; default: 1000")
    add("--seeds", type=seed_range, metavar="A:B", help="play only the seeds from A up to B - 1")
    add("--out", metavar="DIR", help="for evaluation.csv; default: the first RUN")
    add("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    add("--trust-code", action="store_true", help="allow the code that a run holds or names")
    options = parser.parse_intermixed_args(args)

    from adaptrl.present.csv_files import write_csv
    from adaptrl.runs.files import remove_leftovers

    path = Path(options.out or [*split(options.words)[0], "."][0], "evaluation.csv").expanduser()
    if path.is_file() and not path.read_bytes().startswith(b"run,seed,episode,"):
        raise UserError(f"{path} would be replaced, and holds no evaluation of ours; use --out DIR")
    found = {}
    for run, evaluation in evaluations(
        options.words, options.episodes, options.config_dir, options.trust_code, options.seeds
    ):
        print(_describe(run, evaluation), end="\n\n", flush=True)
        found[run] = evaluation
    remove_leftovers(path.parent)
    write_csv(as_frame(found), path)
    print(f"Episodes: {path}")
    return 0


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The folders, and the settings."""
    settings = [w for w in words if re.match(r"\+*[\w.]+=", w) and not Path(w).is_dir()]
    return [word for word in words if word not in settings], settings


def evaluations(
    words: Sequence[str], episodes: int, config_dir: str | Path | None, trust_code: bool,
    seeds: Collection[int] | None = None,
) -> Iterator[tuple[str, "Evaluation"]]:  # fmt: skip
    """By default of all seeds but those of a search's trials."""
    from adaptrl.config.catalogue import Catalogue
    from adaptrl.config.command import expand, read_overrides
    from adaptrl.engine.evaluation import evaluate
    from adaptrl.runs.folder import find_runs
    from adaptrl.runs.status import diverged_seeds

    if not 1 <= episodes <= MAX_EPISODES:
        raise UserError(f"--episodes {episodes} is out of range; choose from 1 to {MAX_EPISODES}")
    (places, settings), catalogue = split(words), Catalogue(config_dir)
    overrides, *others = expand(read_overrides(settings, catalogue, sweeping=True))
    if others:
        raise UserError("evaluate plays on one env at a time; give each setting one value")
    runs, searched = {}, []
    for folder in find_runs(places):
        diverged, trials = {*diverged_seeds(folder)}, {*folder.seeds("trials")}
        known = diverged.union(folder.seeds())
        chosen = known - trials if seeds is None else {n for n in known if n in seeds}
        searched += [trials] * bool(seeds is None and known & trials)
        if chosen - diverged and not folder.is_imported:
            runs[folder] = sorted(chosen)
        elif chosen or seeds is not None or not known:
            among = "" if seeds is None else " among those asked for"
            warn(f"{folder.path} has no saved agents{among}; it is left out")
    if searched:
        warn(trials_left_out(searched))
    if not runs:
        raise UserError(f"there are no saved agents in {', '.join(places) or '.'}; name a run")
    for folder, own in runs.items():
        yield str(folder.path), evaluate(folder, own, episodes, overrides, catalogue, trust_code)


def as_frame(found: dict[str, "Evaluation"]) -> "pd.DataFrame":
    import pandas as pd

    frames = [pd.DataFrame({"run": run} | each.rows) for run, each in found.items()]
    return pd.concat(frames, ignore_index=True)


def _describe(run: str, evaluation: "Evaluation") -> str:
    from adaptrl.core.metric import DIVERGED, Metric

    metric, seeds = Metric(evaluation.metric), evaluation.by_seed()
    # Where the return counts, an episode that lasts until the cap may be the best of all.
    rows = [("seed", f"mean {metric.noun}", "median", "failed" if metric.sign < 0 else "at cap")]
    scores = evaluation.with_diverged([*seeds], len(evaluation.diverged))

    def cells(mean: float, median: float, capped: float) -> tuple[str, str, str]:
        return f"{mean:.1f}", f"{median:.1f}", f"{capped:.1%}"

    rows += [(str(seed), *cells(*own)) for seed, own in seeds.items()]
    rows += [(str(seed), "diverged", "", "") for seed in evaluation.diverged]
    if scores:
        rows.append(("mean", *cells(*map(fmean, zip(*scores, strict=True)))))
    remark = f"\n  {DIVERGED[bool(scores)]}" * bool(evaluation.diverged)
    title = f"{run} {evaluation.words}".strip()
    head = f"{printable(title)}: {evaluation.episodes} frozen episodes a seed"
    return f"{head}\n{columns(rows, '  ')}{remark}"
