"""`mlagents-tf compare`: judge a candidate's runs against a baseline's."""

import argparse
import json
import logging
from pathlib import Path

from mlagents_tf.core.errors import InputError

_FROM_WORST = ("worse", "inconclusive", "equivalent", "better")

logger = logging.getLogger(__name__)


def parse_share(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 5% or 0.05") from None
    if text.endswith("%"):
        return value / 100
    if value >= 1:
        raise argparse.ArgumentTypeError(f"write {text}% for a share, or use --absolute-margin {text}")
    return value


def add_margins(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--margin",
        type=parse_share,
        default="5%",
        metavar="SHARE",
        help="the share of the baseline's final return that does not matter (default: %(default)s)",
    )
    parser.add_argument(
        "--absolute-margin",
        type=float,
        default=0.0,
        metavar="RETURN",
        help="the same in units of return, for returns near zero; the larger margin applies",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "run folders, sweep folders, folders of event files, event files or summary CSVs"
    parser.add_argument("--baseline", nargs="+", action="extend", required=True, metavar="RUN", help=meaning)
    parser.add_argument("--candidate", nargs="+", action="append", required=True, metavar="RUN", help=meaning)
    parser.add_argument(
        "--side",
        nargs="+",
        action="append",
        default=[],
        metavar="RUN",
        help="a further candidate; may be repeated",
    )
    parser.add_argument(
        "--label",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="the sides' names, the baseline's first (default: trainer, version and numerics)",
    )
    parser.add_argument("--behavior", metavar="NAME", help="the one to compare, where there are several")
    parser.add_argument(
        "--agents", type=int, metavar="N", help="agents in the scene, for runs of 0.13 and earlier"
    )
    add_margins(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        nargs="+",
        action="extend",
        default=[],
        metavar="RETURN",
        help="report steps and seconds to these (default: 50%%, 90%% and 99%% of the baseline's gain)",
    )
    parser.add_argument(
        "--report", type=Path, metavar="F", help="also write F.html, a figure (.pdf, .png, .svg) or F.csv"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the tables")
    parser.add_argument("--curves", action="store_true", help="with --json, include every run's curves")


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.tools.compare.comparison import compare_sides
    from mlagents_tf.tools.reports.terminal import print_comparisons

    candidates = arguments.candidate
    # A repeated --candidate adds runs to one side, unless each has a label of its own.
    if len(arguments.label) < 1 + len(candidates) + len(arguments.side):
        candidates = [[path for paths in candidates for path in paths]]
    comparisons = compare_sides(
        [arguments.baseline, *candidates, *arguments.side],
        arguments.behavior,
        arguments.agents,
        arguments.margin,
        arguments.absolute_margin,
        arguments.threshold,
        arguments.label,
    )
    worst = min(comparisons, key=lambda each: _FROM_WORST.index(each.verdict))
    if arguments.json:
        result = worst.to_dict(arguments.curves)
        if len(comparisons) > 1:
            result["comparisons"] = [each.to_dict(arguments.curves) for each in comparisons]
        print(json.dumps(result, indent=2, allow_nan=False))
    else:
        print_comparisons(comparisons)
    if arguments.report:
        from mlagents_tf.tools.reports.files import write_report

        try:
            write_report(comparisons, arguments.report)
        except OSError as error:  # Uncaught, it would exit with status 1, which means `worse`.
            raise InputError(f"Cannot write --report {arguments.report}: {error.strerror}.") from error
        logger.info("Wrote %s", arguments.report)
    return 1 if worst.verdict == "worse" else 0
