"""`adaptrl evaluate RUN ...`."""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from adaptrl.cli import Parser, seed_range
from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, printable

if TYPE_CHECKING:
    from adaptrl.runs.evaluations import Evaluation


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl evaluate",
        usage="adaptrl evaluate RUN ... [--episodes N] [--seeds A:B] [--out DIR] "
        "[env.NAME=VALUE ...]",
        description="Play saved agents, frozen, on fresh starts that all of them share.",
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="RUN", help="runs or folders of runs, and changes to the env")
    add("--episodes", type=int, default=1000, metavar="N", help="a seed; default: 1000")
    add("--seeds", type=seed_range, metavar="A:B", help="play only the seeds from A up to B - 1")
    add("--out", metavar="DIR", help="for evaluation.csv; default: the first RUN")
    add("--config-dir", "-cd", metavar="DIR", help="where your own envs are")
    add("--trust-code", action="store_true", help="allow the code that a run holds or names")
    options = parser.parse_intermixed_args(args)

    from adaptrl.config.catalogue import Catalogue
    from adaptrl.config.command import split
    from adaptrl.engine.evaluation import as_frame, evaluations
    from adaptrl.present.csv_files import write_csv
    from adaptrl.runs.files import remove_leftovers

    path = Path(options.out or [*split(options.words)[0], "."][0], "evaluation.csv").expanduser()
    if path.is_file() and not path.read_bytes().startswith(b"run,seed,episode,"):
        raise UserError(f"{path} would be replaced, and holds no evaluation of ours; use --out DIR")
    found, catalogue = {}, Catalogue(options.config_dir)
    for run, evaluation in evaluations(
        options.words, options.episodes, catalogue, options.trust_code, options.seeds
    ):
        print(_describe(run, evaluation), end="\n\n", flush=True)
        found[run] = evaluation
    remove_leftovers(path.parent)
    write_csv(as_frame(found), path)
    print(f"Episodes: {path}")
    return 0


def _describe(run: str, evaluation: "Evaluation") -> str:
    from adaptrl.core.metric import DIVERGED, Metric

    metric, seeds = Metric(evaluation.metric), evaluation.by_seed()
    # Where the return counts, an episode that lasts until the cap may be the best of all.
    header = ["seed", f"mean {metric.noun}", "median", "failed" if metric.sign < 0 else "at cap"]
    scores = evaluation.with_diverged([*seeds], len(evaluation.diverged))
    recorded = evaluation.recorded_means()

    def cells(mean: float, median: float, capped: float) -> tuple[str, str, str]:
        return f"{mean:.1f}", f"{median:.1f}", f"{capped:.1%}"

    rows = [[*header, *(printable(Metric(name).noun) for name in recorded)]]
    for seed, score in seeds.items():
        rows.append([str(seed), *cells(*score), *(f"{m[seed]:.3g}" for m in recorded.values())])
    blank = [""] * len(recorded)
    rows += [[str(seed), "diverged", "", "", *blank] for seed in evaluation.diverged]
    if scores:
        means = [f"{fmean(by_seed.values()):.3g}" for by_seed in recorded.values()]
        overall = cells(*map(fmean, zip(*scores, strict=True)))
        rows.append(["mean", *overall, *(blank if evaluation.diverged else means)])
    remark = f"\n  {DIVERGED[bool(scores)]}" * bool(evaluation.diverged)
    title = f"{run} {evaluation.words}".strip()
    head = f"{printable(title)}: {evaluation.episodes} frozen episodes a seed"
    return f"{head}\n{columns(rows, '  ')}{remark}"
