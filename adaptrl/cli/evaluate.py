"""`adaptrl evaluate RUN ...`."""

from pathlib import Path

from adaptrl.cli import Parser, seed_range
from adaptrl.core.errors import UserError


def main(args: list[str]) -> int:
    """Play the saved agents of some runs, print their scores, and write evaluation.csv."""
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
    from adaptrl.config.command import paths_and_overrides
    from adaptrl.engine.evaluation import as_frame, evaluations
    from adaptrl.present.csv_files import write_csv
    from adaptrl.present.evaluation import describe
    from adaptrl.runs.files import remove_leftovers

    runs, _ = paths_and_overrides(options.words)
    folder = options.out or (runs[0] if runs else ".")
    path = Path(folder, "evaluation.csv").expanduser()
    if path.is_file() and not path.read_bytes().startswith(b"run,seed,episode,"):
        raise UserError(f"{path} would be replaced, and holds no evaluation of ours; use --out DIR")
    by_run = {}
    catalogue = Catalogue(options.config_dir)
    for run, evaluation in evaluations(
        options.words, options.episodes, catalogue, options.trust_code, options.seeds
    ):
        print(describe(run, evaluation), end="\n\n", flush=True)
        by_run[run] = evaluation
    remove_leftovers(path.parent)
    write_csv(as_frame(by_run), path)
    print(f"Episodes: {path}")
    return 0
