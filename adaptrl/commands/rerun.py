"""`adaptrl rerun RUN [OVERRIDE ...]`."""

from adaptrl.commands import Parser
from adaptrl.commands.training import carry_out
from adaptrl.settings.catalogue import Catalogue
from adaptrl.settings.command import expand, parse, read_overrides
from adaptrl.settings.stored import stored_job
from adaptrl.store.folder import RunFolder


def main(args: list[str]) -> int:
    parser = Parser(
        "adaptrl rerun",
        usage="adaptrl rerun RUN [NAME=VALUE ...] [-m] [--trust-code]",
        description="A stored run again, from its own config.yaml. Finished seeds are reused "
        "unless you add force=true or out=FOLDER.",
        allow_abbrev=False,
    )
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument(
        "--trust-code", action="store_true", help="allow the code stored in the run"
    )
    known, rest = parser.parse_known_args(args)
    command = parse(rest)
    catalogue = Catalogue(command.config_dir)
    sweep = expand(read_overrides(command.overrides, catalogue, command.multirun))
    jobs = [stored_job(RunFolder(known.run), overrides, known.trust_code) for overrides in sweep]
    return carry_out(jobs, command, catalogue)
