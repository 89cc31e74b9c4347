"""`adaptrl rerun RUN [OVERRIDE ...]`."""

from adaptrl.cli import Parser


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl rerun",
        usage="adaptrl rerun RUN [NAME=VALUE ...] [-m] [--dry-run] [--trust-code]",
        description="A stored run again, from its own config.yaml. Finished seeds are reused "
        "unless you add force=true or out=FOLDER.",
    )
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument(
        "--trust-code", action="store_true", help="allow the code stored in the run"
    )
    known, rest = parser.parse_known_args(args)

    from adaptrl.cli.train import carry_out
    from adaptrl.config.command import parse
    from adaptrl.config.stored import stored_job
    from adaptrl.core.text import warn
    from adaptrl.runs.files import DamagedFileError
    from adaptrl.runs.folder import RunFolder

    command = parse(rest)
    folder, modules = RunFolder(known.run), command.catalogue.module_folders
    jobs = [stored_job(folder, each, known.trust_code, modules) for each in command.combinations()]
    try:
        _ = folder.config
    except DamagedFileError:
        warn(f"{folder.config_file} was edited; it is run as it now stands, in the folder for that")
    return carry_out(command, jobs)
