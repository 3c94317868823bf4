"""What speculative updates, the poll and our HTTP/2 server each gain, in steps a second.

Whole runs differ by more than these gains, so the first two are switched on and off within one run, and
neighbouring blocks of steps are compared. A server cannot be switched, so whole runs take turns, with the
poll off in both: it would slow grpcio's threads. Run it on a quiet machine.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.runs import measure
from benchmarks.variants import BLOCK_STEPS, PAIRS_FILE
from benchmarks.workloads import WORKLOADS, Workload

CASES = {
    "speculation": [("ball-sac", "ours"), ("ball-sac", "ours-flat")],
    "poll": [("ball-ppo", "ours"), ("ball-sac", "ours")],
    "server": [("ball-ppo", "ours")],
}
"""(workload, trainer) where the part should gain most: a step's work takes about as long as the player's."""
_STEPS = 50_000
_ROUNDS = 3

Rates = Iterator[tuple[float, float]]
"""Pairs of steps a second: with the part, and without it."""


def _within_a_run(part: str, workload: Workload, trainer: str, folder: Path, maker: Path | None) -> Rates:
    measure(trainer, workload, folder, maker, f"alternate-{part}")
    pairs, steps = json.loads((folder / PAIRS_FILE).read_text("utf-8")), BLOCK_STEPS * workload.agents
    for on, off in pairs[len(pairs) // 4 :]:  # The first quarter waits for the compiler.
        yield steps / on, steps / off


def _servers(workload: Workload, trainer: str, folder: Path, maker: Path | None) -> Rates:
    for number in range(_ROUNDS):
        # Every other round runs backwards, so that a drifting machine favours neither.
        rates = {
            name: measure(trainer, workload, folder / f"{name}-{number}", maker, name).steps_per_second
            for name in ("no-poll", "grpcio")[:: -1 if number % 2 else 1]
        }
        yield rates["no-poll"], rates["grpcio"]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=CASES, default=list(CASES))
    add("--player-maker", type=lambda text: Path(text).absolute(), help="as for benchmarks.speed")
    add("--out", type=Path, default=Path("results/latency"), help="for the runs")
    arguments = parser.parse_args(argv)
    arguments.out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="runs-", dir=arguments.out)).absolute()
    print("| Part | Workload | With | Without | Gain | Its quartiles | Pairs |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for part in arguments.parts:
        for name, trainer in CASES[part]:
            workload, folder = WORKLOADS[name]._replace(steps=_STEPS), scratch / f"{part}-{name}-{trainer}"
            case = (workload, trainer, folder, arguments.player_maker)
            pairs = list(_servers(*case) if part == "server" else _within_a_run(part, *case))
            on, off = map(statistics.median, zip(*pairs))
            low, gain, high = statistics.quantiles(on_rate / off_rate for on_rate, off_rate in pairs)
            print(
                f"| {part} | `{name}`, {trainer} | {on:,.0f} | {off:,.0f} | {gain:.2f} "
                f"| {low:.2f} to {high:.2f} | {len(pairs)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
