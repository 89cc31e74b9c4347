"""`adaptrl list`: print the envs, agents, protocols and experiments to choose from."""

from adaptrl.cli import Parser


def main(args: list[str]) -> int:
    """Print the envs, agents, protocols and experiments that a command can name."""
    parser = Parser("adaptrl list", description="The envs, agents, protocols and experiments.")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="list your own files too")
    options = parser.parse_args(args)

    from adaptrl.config.catalogue import CHOICES, Catalogue, summary

    catalogue = Catalogue(options.config_dir)
    for group in CHOICES:
        print("+experiment=" if group == "experiment" else f"{group}=")
        for name, path in catalogue.files(group).items():
            print(f"  {name:<20} {summary(path)}")
        print()
    print("To see all the settings of a command, add --cfg: adaptrl env=maze3 agent=cmac --cfg")
    return 0
