"""`mlagents-tf compare`: judge a candidate's runs against a baseline's."""

import argparse
import json
import logging
from pathlib import Path

from mlagents_tf.core.errors import InputError

logger = logging.getLogger(__name__)


def _fraction(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 5% or 0.05") from None
    if text.endswith("%"):
        return value / 100
    if value >= 1:
        raise argparse.ArgumentTypeError(f"write {text}% for a share, or use --absolute-margin {text}")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in ("--baseline", "--candidate"):
        parser.add_argument(
            side,
            nargs="+",
            action="extend",
            required=True,
            metavar="RUN",
            help="run folders, sweep folders, folders of event files, event files or summary CSVs",
        )
    parser.add_argument("--behavior", metavar="NAME", help="the one to compare, where there are several")
    parser.add_argument(
        "--agents", type=int, metavar="N", help="agents in the scene, for runs of 0.13 and earlier"
    )
    parser.add_argument(
        "--margin",
        type=_fraction,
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
    parser.add_argument(
        "--threshold",
        type=float,
        nargs="+",
        action="extend",
        default=[],
        metavar="RETURN",
        help="report steps and seconds to these (default: 50%%, 90%% and 99%% of the baseline's gain)",
    )
    parser.add_argument("--report", type=Path, metavar="F.html", help="also write a page with the curves")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the tables")


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.tools.compare.comparison import compare_runs
    from mlagents_tf.tools.compare.terminal import print_comparison

    comparison = compare_runs(
        arguments.baseline,
        arguments.candidate,
        behavior=arguments.behavior,
        agents=arguments.agents,
        margin=arguments.margin,
        absolute_margin=arguments.absolute_margin,
        thresholds=arguments.threshold,
    )
    if arguments.json:
        print(json.dumps(comparison.to_dict(), indent=2, allow_nan=False))
    else:
        print_comparison(comparison)
    if arguments.report:
        from mlagents_tf.tools.compare.page import write_page

        try:
            write_page(comparison, arguments.report)
        except OSError as error:  # Uncaught, it would exit with status 1, which means `worse`.
            raise InputError(f"Cannot write --report {arguments.report}: {error.strerror}.") from error
        logger.info("Wrote %s", arguments.report)
    return 1 if comparison.verdict == "worse" else 0
