"""Time this trainer against ML-Agents 0.15.1 and 1.1.0, in turns, with the same updates per step.

A rate is agent steps a second over the last three quarters of a run, from the player's episode log.
`ours` reads a `behaviors:` config, and `ours-flat` the very config of 0.15.1. `ours-torch` has
`numerics: torch`. `limit` computes nothing. `in-process` is ours with no player, timed by its summaries.
It also times each update.
Run it on a quiet machine, and compare only figures from one run.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import peers, report
from benchmarks.arithmetic import operations_per_second
from benchmarks.processes import RunError
from benchmarks.runs import PEER_NAMES, TRAINERS, Measurement, measure
from benchmarks.workloads import WORKLOADS, Workload
from mlagents_tf.core.files import write_text


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--trainers", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    add("--repeats", type=int, default=1, help="rounds; the table holds their medians (default: 1)")
    add("--scale", type=float, default=1.0, help="multiplies each workload's steps (default: 1)")
    add(
        "--player-maker",
        type=lambda text: Path(text).absolute(),
        metavar="PROGRAM",
        help="in place of our player: run as `PROGRAM DIR TASK legacy|torch [--delay N] "
        "[--frame-ms MS]`, it prints the value for --env of a build that logs to DIR/episodes-PORT.csv",
    )
    add("--out", type=Path, default=Path("results/speed"), help="for speed.json, speed.md and the runs")
    arguments = parser.parse_args(argv)
    if arguments.repeats < 1 or not 0.01 <= arguments.scale <= 1000:
        parser.error("--repeats starts at 1, and --scale goes from 0.01 to 1000")
    return arguments


def _measure_all(
    workloads: Mapping[str, Workload], arguments: argparse.Namespace, scratch: Path
) -> tuple[dict[str, dict[str, list[Measurement]]], list[str], float]:
    """The measurements by workload and trainer, a line for each run that failed, and the best matrix rate."""
    runs: dict[str, dict[str, list[Measurement]]] = {name: {} for name in workloads}
    failures, peak = [], 0.0
    for repeat in range(arguments.repeats):
        for name, workload in workloads.items():
            # Every other round runs backwards, so that a drifting machine favours nobody.
            for trainer in list(dict.fromkeys(arguments.trainers))[:: -1 if repeat % 2 else 1]:
                peak = max(peak, operations_per_second())  # Often, as a shared machine's speed drifts.
                label = f"{name}-{trainer}-{repeat + 1}"
                try:
                    result = measure(trainer, workload, scratch / label, arguments.player_maker)
                except (RunError, OSError) as error:
                    failures.append(f"{label} failed: {error}")
                    print(failures[-1], file=sys.stderr)
                else:
                    runs[name].setdefault(trainer, []).append(result)
                    print(f"{label}: {result.steps_per_second:,.0f} steps/s", file=sys.stderr)
    return runs, failures, peak


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    for release in PEER_NAMES.keys() & arguments.trainers:
        peers.install(PEER_NAMES[release])
    workloads = {
        name: WORKLOADS[name]._replace(steps=round(WORKLOADS[name].steps * arguments.scale))
        for name in arguments.workloads
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="runs-", dir=arguments.out)).absolute()
    runs, failures, peak = _measure_all(workloads, arguments, scratch)

    figures = {name: report.summarize(workload, runs[name], peak) for name, workload in workloads.items()}
    document = {
        "version": 2,
        "machine": {"system": platform.platform(), "cores": os.cpu_count(), "peak_gigaflops": peak / 1e9},
        "workloads": figures,
        "geometric_mean_ratio": report.mean_ratio(figures),
        "failures": failures,
    }
    table = report.markdown(figures, TRAINERS)
    write_text(arguments.out / "speed.json", json.dumps(document, indent=2) + "\n")
    write_text(arguments.out / "speed.md", table)
    print(table, end="")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
