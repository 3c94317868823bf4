"""`mlagents-tf explain`: which differences between two ways of training a config account for their gap."""

import argparse
import json
import logging
from pathlib import Path

from mlagents_tf.cli.compare import add_margins
from mlagents_tf.cli.compile_cache import shared_compilations
from mlagents_tf.cli.sweep import add_sweep_flags, parse_count, sweep_folder, sweep_overrides
from mlagents_tf.core.errors import InputError

_DEFAULT_SIDES = {"baseline": "numerics=legacy", "candidate": "numerics=torch"}

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for side, default in _DEFAULT_SIDES.items():
        add(
            f"--{side}",
            nargs="+",
            action="extend",
            metavar="KEY=VALUE",
            help=f"its overrides (default: {default})",
        )
    add("--behavior", metavar="NAME", help="the one to score, if the scene has several")
    add(
        "--budget", type=parse_count, metavar="RUNS", help="the most runs to use (default: all that it needs)"
    )
    add(
        "--jobs",
        type=parse_count,
        metavar="N",
        help="runs at once (default: by the cores; on Ray, all seeds)",
    )
    add_margins(parser)
    add("--report", type=Path, metavar="F.html", help="also write a page with a chart of the effects")
    add("--json", action="store_true", help="print one JSON object in place of the tables")
    add_sweep_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.api.experiments import explain
    from mlagents_tf.config.load import load_config
    from mlagents_tf.tools.explain.plan import quiet
    from mlagents_tf.tools.reports.terminal import print_result

    if arguments.report and (
        arguments.report.suffix.lower() not in (".html", ".htm") or arguments.report.is_dir()
    ):
        raise InputError(f"--report {arguments.report} must name a file that ends in .html.")
    files = {"curriculum": arguments.curriculum, "sampler": arguments.sampler}
    with quiet("mlagents_tf.config", logging.ERROR):  # Each side's warnings are said when it is loaded.
        config = load_config(arguments.config, overrides=sweep_overrides(arguments), **files)
    same_names = "behavior seeds budget jobs ray margin absolute_margin base_port force"
    with shared_compilations():
        result = explain(
            config,
            arguments.env,
            run_dir=sweep_folder(arguments, config, f"{arguments.config.stem}-explain"),
            baseline=arguments.baseline or _DEFAULT_SIDES["baseline"],
            candidate=arguments.candidate or _DEFAULT_SIDES["candidate"],
            **{name: getattr(arguments, name) for name in same_names.split()},
        )
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        tables = [result.trials_table(), *[result.causes_table()] * bool(result.causes)]
        closing = f"To close the gap: {result.command_line}" if result.flags else None
        print_result(
            f"Behavior: {result.behavior}",
            tables,
            result.judgement.verdict,
            [*result.notes, result.summary(), closing],
        )
    if arguments.report:
        from mlagents_tf.tools.reports.effects import write_effects_page

        write_effects_page(result, arguments.report)
        logger.info("Wrote %s", arguments.report)
    return 0 if result.is_complete else 1
