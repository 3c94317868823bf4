"""What speculative updates, the poll and our HTTP/2 server each gain: train with and without, in turns.

A rate is that of `benchmarks.speed`. A gain is the median, over the rounds, of the ratio within a round.
The server is compared with the poll off on both sides, as a poll would slow grpcio's threads.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.runs import measure
from benchmarks.workloads import WORKLOADS


class Variant(NamedTuple):
    workload: str
    trainer: str
    without: str
    """The first argument of `benchmarks.without`."""


def _pair(workload: str, trainer: str, part: str) -> tuple[Variant, Variant]:
    """With the part, and without it."""
    baseline = Variant(workload, trainer, "poll" if part == "server" else "")
    return baseline, baseline._replace(without=f"{baseline.without},{part}".lstrip(","))


CASES = (
    ("ball-sac", "ours-flat", "speculation"),
    ("ball-sac", "ours", "speculation"),
    ("ball-ppo", "ours", "poll"),
    ("ball-ppo", "ours", "server"),
)
"""Where each part should gain most: a step's update, or its whole work, takes about as long as the player."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="rounds (default: 3)")
    parser.add_argument("--player-maker", type=lambda text: Path(text).absolute(), help="as for `speed`")
    arguments = parser.parse_args()
    rates: dict[Variant, list[float]] = {variant: [] for case in CASES for variant in _pair(*case)}
    scratch = Path(tempfile.mkdtemp(prefix="latency-"))
    for repeat in range(arguments.repeats):
        # Every other round runs backwards, so that a drifting machine favours neither side.
        for variant in list(rates)[:: -1 if repeat % 2 else 1]:
            label = "-".join([*variant, str(repeat + 1)])
            workload, maker = WORKLOADS[variant.workload], arguments.player_maker
            result = measure(variant.trainer, workload, scratch / label, maker, variant.without)
            rates[variant].append(result.steps_per_second)
            print(f"{label}: {result.steps_per_second:,.0f} steps/s", file=sys.stderr)
    print("| Part | Workload | With | Without | Gain | Rounds |\n| --- | --- | ---: | ---: | ---: | --- |")
    for workload_name, trainer, part in CASES:
        on, off = (rates[variant] for variant in _pair(workload_name, trainer, part))
        ratios = [a / b for a, b in zip(on, off, strict=True)]
        print(
            f"| {part} | `{workload_name}`, {trainer} | {statistics.median(on):,.0f} "
            f"| {statistics.median(off):,.0f} | {statistics.median(ratios):.2f} "
            f"| {', '.join(f'{ratio:.2f}' for ratio in ratios)} |"
        )


if __name__ == "__main__":
    main()
