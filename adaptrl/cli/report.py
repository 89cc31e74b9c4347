"""`adaptrl report`, which turns stored runs into a page with figures, tables and tests."""

from adaptrl.cli import PHASES, Parser, count, seed_range


def main(args: list[str]) -> int:
    """Write the report on some folders of runs, and print its verdicts."""
    flags = vars(_parser().parse_intermixed_args(args))

    from adaptrl.present.reporting import make_report

    places = flags.pop("dirs")
    flags = {name: value for name, value in flags.items() if value is not None}
    print(make_report(places, flags).overview)
    return 0


def _parser() -> Parser:
    parser = Parser("adaptrl report", description="Tables, statistical tests and curves for runs.")
    add = parser.add_argument
    add("dirs", nargs="*", default=["runs"], metavar="DIR", help="where to look (default: runs)")
    add("--out", metavar="DIR", help="where to write (default: report, in the first DIR)")
    add("--top", type=count, metavar="N", help="plot the best N settings (default: 8)")
    add("--baseline", metavar="SETTING", help="compare each setting with this label or run folder")
    add("--against", metavar="NAME", help="plot scores against a setting, such as agent.tilings")
    add("--seeds", type=seed_range, metavar="A:B", help="read only the seeds from A up to B - 1")
    add("--until", type=count, metavar="N", help="cut all runs to N episodes or steps")
    add("--window", type=count, metavar="N", help="episodes or steps in `first` and `last`")
    add("--smooth", type=count, metavar="N", help="smooth the plots over N episodes or steps")
    add(
        "--x",
        choices=("episodes", "steps"),
        help="what N and the x axis count (default: as the run)",
    )
    add("--phase", choices=PHASES, help="measure the tests (the default) or the learning episodes")
    add("--metric", metavar="COLUMN", help="measure another column, such as neurons")
    add(
        "--label",
        action="append",
        default=[],
        metavar="SETTING=TEXT",
        help="rename a setting or an env",
    )
    add("--width", choices=("column", "page"), help="the width of figures and tables")
    add("--all-edits", action="store_true", help="also report older edits of your own agents")
    return parser
