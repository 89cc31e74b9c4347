"""`adaptrl report`."""

from adaptrl.cli import PHASES, Parser, count, seed_range


def main(args: list[str]) -> int:
    flags = vars(_parser().parse_intermixed_args(args))

    from adaptrl.present.reporting import make_report

    places = flags.pop("dirs")
    given = {name: value for name, value in flags.items() if value is not None}
    print(make_report(places, given).overview)
    return 0


def _parser() -> Parser:
    parser = Parser("adaptrl report", description="Tables, statistical tests and curves for runs.")
    add = parser.add_argument
    add("dirs", nargs="*", default=["runs"], metavar="DIR", help="where to look (default: runs)")
    add("--out", metavar="DIR", help="where to write (default: report, in the first DIR)")
    add("--top", type=count, metavar="N", help="plot the best N settings (default: 8)")
    add("--baseline", metavar="SETTING", help="compare each setting with this label or run folder")
    add("--against", metavar="NAME", help="plot the scores against one, such as agent.tilings")
    add("--seeds", type=seed_range, metavar="A:B", help="read only the seeds from A up to B - 1")
    add("--until", type=count, metavar="N", help="cut all runs to N along --x")
    add("--window", type=count, metavar="N", help="the span of `first` and `last`, along --x")
    add("--smooth", type=count, metavar="N", help="average the plotted curves over N along --x")
    add("--x", choices=("episodes", "steps"), help="the axis (default: that of the run's budget)")
    add("--phase", choices=PHASES, help="measure the tests (the default) or the learning episodes")
    add("--metric", metavar="COLUMN", help="test another column, such as neurons")
    add(
        "--label", action="append", default=[], metavar="SETTING=TEXT", help="rename one, or an env"
    )
    add("--width", choices=("column", "page"), help="of figures and tables")
    add("--all-edits", action="store_true", help="also older edits of your own agents")
    return parser
