"""How time and memory grow: with ten times the agents, buffer or sequence length, and over a long run.

Every run is this trainer through our player. Run `tenfold` on a quiet machine; `long` measures no time.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import Memory, RunError
from benchmarks.report import table
from benchmarks.runs import measure, memory_by_step
from benchmarks.workloads import LARGE, SMALL, WORKLOADS, Workload
from mlagents_tf.core.files import write_text

_COMPANION = "two-behaviors"
"""`ball-sac`, beside a second behavior that finishes early."""
_COMPANION_STEPS = 20_000


class Growth(NamedTuple):
    workload: str
    what: str
    grown: Workload
    work: int = 1
    """How many times the arithmetic that each agent step brings."""


def growths() -> list[Growth]:
    ball, ppo, sac = (WORKLOADS[name] for name in ("ball-sac", "hallway-ppo", "hallway-sac"))

    def longer(plain: Workload) -> Workload:
        """A batch holds as many sequences as before."""
        return plain._replace(
            sequence_length=10 * plain.sequence_length,
            time_horizon=10 * plain.time_horizon,
            batch_size=10 * plain.batch_size,
        )

    ppo_with_room = ppo._replace(buffer_size=10 * ppo.buffer_size, steps=8 * ppo.steps)
    return [
        Growth("ball-sac", "agents", ball._replace(agents=120, steps=10 * ball.steps)),
        Growth("ball-sac", "buffer", ball._replace(buffer_size=10 * ball.buffer_size, steps=10 * ball.steps)),
        Growth("hallway-ppo", "agents", ppo._replace(agents=120, steps=8 * ppo.steps)),
        Growth("hallway-ppo", "buffer", ppo_with_room),
        Growth("hallway-ppo", "sequence", longer(ppo_with_room)),
        Growth("hallway-sac", "sequence", longer(sac)._replace(steps=5 * sac.steps), work=10),
    ]


def _tenfold(scratch: Path) -> str:
    rows = []
    for growth in growths():
        name = f"{growth.workload}-{growth.what}"
        # Each has a plain run of its own just before it, as a machine's speed drifts.
        plain = measure("ours", WORKLOADS[growth.workload], scratch / f"{name}-plain", None)
        grown = measure("ours", growth.grown, scratch / name, None)
        time = plain.steps_per_second / grown.steps_per_second
        memory = " to ".join(f"{run.private_megabytes or 0:,.0f}" for run in (plain, grown))
        rows.append([f"{growth.workload}, {growth.what}", f"{growth.work}", f"{time:.2f}", memory])
        print(*rows[-1], file=sys.stderr)
    titles = ["Ten times the", "Work per step, times", "Time per step, times", "Peak private memory, MB"]
    return table(dict(zip(titles, zip(*rows))))


def memory_at(readings: Sequence[tuple[float, Memory]], step: float) -> float:
    """The highest reading in the tenth of the steps before `step`, since a PPO buffer fills and empties."""
    recent = [memory.private_megabytes for at, memory in readings if 0.9 * step <= at <= step]
    if not recent:
        raise RunError(f"memory was not read near step {step:,.0f}: that needs Linux, and enough steps")
    return max(recent)


def _long(names: Sequence[str], steps: int, scratch: Path) -> str:
    marks, rows = [steps // 10, steps // 2, steps], []
    for name in names:
        workload = WORKLOADS["ball-sac" if name == _COMPANION else name]._replace(steps=steps)
        readings = memory_by_step(workload, scratch / name, _COMPANION_STEPS if name == _COMPANION else 0)
        rows.append([name, *(f"{memory_at(readings, mark):,.0f}" for mark in marks)])
        print(*rows[-1], file=sys.stderr)
    return table(dict(zip(["Private memory, MB, at step", *(f"{mark:,}" for mark in marks)], zip(*rows))))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    add, long_runs = parser.add_argument, [*SMALL, _COMPANION]
    add("--parts", nargs="+", choices=["tenfold", "long"], default=["tenfold", "long"])
    add("--workloads", nargs="+", choices=[*long_runs, *LARGE], default=long_runs, help="for the long runs")
    add("--steps", type=int, default=1_000_000, help="of each long run (default: 1,000,000)")
    add("--out", type=Path, default=Path("results/scaling"), help="for scaling.md and the runs")
    arguments = parser.parse_args(argv)
    arguments.out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="runs-", dir=arguments.out)).absolute()
    try:
        tables = [_tenfold(scratch)] if "tenfold" in arguments.parts else []
        if "long" in arguments.parts:
            tables.append(_long(arguments.workloads, arguments.steps, scratch))
    except RunError as error:
        print(f"A run failed: {error}", file=sys.stderr)
        return 1
    write_text(arguments.out / "scaling.md", text := "\n\n".join(tables) + "\n")
    print(text, end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
