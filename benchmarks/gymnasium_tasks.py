"""The configs of configs/gym on tasks from outside this project. Needs: pip install gymnasium popgym

A threshold is reached when the mean of the latest 50 episodes passes it. Seconds include building and
compiling the networks, but not importing a library.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.episodes import Episode, Trial, in_workers, play, score
from mlagents_tf.cli.sweep import parse_count, parse_seeds

_WINDOW = 50
_HERE = Path(__file__).parent


class Task(NamedTuple):
    gym_id: str
    threshold: float
    needs_memory: bool = False


TASKS = {
    "pendulum-sac": Task("Pendulum-v1", -200),
    "cartpole-ppo": Task("CartPole-v1", 475),
    "repeat-first-ppo": Task("popgym-RepeatFirstEasy-v0", 0.9, needs_memory=True),
    "position-only-cartpole-ppo": Task("popgym-PositionOnlyCartPoleEasy-v0", 0.9, needs_memory=True),
}


def _row(name: str, trainer: str, runs: Iterable[list[Episode]]) -> str:
    finals, steps, seconds = [], [], []
    for episodes in runs:
        means = np.convolve([episode.total for episode in episodes], np.ones(_WINDOW) / _WINDOW, "valid")
        passed = [
            episodes[index + _WINDOW - 1] for index in np.flatnonzero(means > TASKS[name].threshold)[:1]
        ]
        finals.append(f"{score(episodes):.3g}")
        steps.append(f"{passed[0].steps:,}" if passed else f"> {episodes[-1].steps:,}")
        seconds.append(f"{passed[0].seconds:.0f}" if passed else f"> {episodes[-1].seconds:.0f}")
    cells = [TASKS[name].gym_id, trainer, *(" / ".join(by_seed) for by_seed in (finals, steps, seconds))]
    return f"| {' | '.join(cells)} |"


def _recurrent_ppo(job: tuple[str, Trial]) -> list[Episode]:
    python, run = job
    (settings,) = run.config["behaviors"].values()
    command = [python, str(_HERE / "recurrent_ppo.py"), run.env.removeprefix("gym:"), str(run.seed)]
    printed = subprocess.run(
        command, input=json.dumps(settings), stdout=subprocess.PIPE, text=True, check=True
    )
    return [Episode(*episode) for episode in json.loads(printed.stdout.splitlines()[-1])]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gymnasium_tasks", description=__doc__)
    add = parser.add_argument
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--trainers", nargs="+", choices=["ours", "feed-forward", "sb3"], default=["ours", "feed-forward"])
    add("--sb3-python", default=sys.executable, metavar="PYTHON", help="one with sb3-contrib and popgym")
    add("--seeds", type=parse_seeds, default="1-3", help="default: %(default)s")
    add("--jobs", type=parse_count, default=1, help="runs at once")
    arguments = parser.parse_args()

    print("| Task | Trainer | Final return | Steps to the threshold | Seconds to it |\n|" + " --- |" * 5)
    for name in arguments.tasks:
        config = yaml.safe_load((_HERE.parent / "configs" / "gym" / f"{name}.yaml").read_bytes())
        runs = [Trial(config, f"gym:{TASKS[name].gym_id}", seed) for seed in arguments.seeds]
        for trainer in [each for each in arguments.trainers if each == "ours" or TASKS[name].needs_memory]:
            if trainer == "sb3":
                results = in_workers(
                    _recurrent_ppo, [(arguments.sb3_python, run) for run in runs], arguments.jobs
                )
            else:
                overrides = ("network_settings.memory=null",) if trainer == "feed-forward" else ()
                results = in_workers(
                    play, [run._replace(overrides=overrides) for run in runs], arguments.jobs
                )
            print(_row(name, trainer, results), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
