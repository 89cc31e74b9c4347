"""`adaptrl rerun`: run a stored run again, from its own config.yaml."""

from adaptrl.cli import Parser


def main(args: list[str]) -> int:
    """Train again with the settings of a stored run. Returns the exit status."""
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
    options, words = parser.parse_known_args(args)

    from adaptrl.cli.train import carry_out
    from adaptrl.config.command import parse
    from adaptrl.config.stored import stored_job
    from adaptrl.core.text import warn
    from adaptrl.runs.files import DamagedFileError
    from adaptrl.runs.folder import RunFolder

    command = parse(words)
    folder = RunFolder(options.run)
    jobs = [
        stored_job(folder, overrides, options.trust_code, command.catalogue.module_folders)
        for overrides in command.combinations()
    ]
    try:
        _ = folder.config  # reading it verifies its checksum
    except DamagedFileError:
        warn(f"{folder.config_file} was edited; it is run as it now stands, in the folder for that")
    return carry_out(command, jobs)
