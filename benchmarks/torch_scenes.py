"""MA-POCA, a buffer sensor and a goal, beside ML-Agents 1.1.0: score, speed and the exported model's score.

Both trainers get the same config and player, one run at a time. A score is the mean return over the last
tenth of the episodes, and a rate is over the last three quarters of the steps: both from the player's log.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks import peers
from benchmarks.processes import OURS, last_line
from benchmarks.runs import play, steady_rate
from mlagents_tf.cli.sweep import parse_seeds
from mlagents_tf.tools.sweep.processes import free_ports

SCENES = ("team-poca", "sort-ppo", "goal-ppo")


class Result(NamedTuple):
    score: float
    steps_per_second: float


def _build(task: str, folder: Path, maker: Path | None) -> str:
    if maker:
        return last_line([maker, folder / "player", task, "torch"])
    return last_line([*OURS, "player", f"task:{task}", "--out", folder / "player"])


def _train(program: list[str], config: Path, seed: int, folder: Path, build: str) -> Result:
    _, episodes = play([*program, str(config), "--run-id", "run", "--seed", str(seed)], build, folder)
    returns = [episode.total for episode in episodes]
    rate = steady_rate([(episode.steps, episode.seconds) for episode in episodes], int(episodes[-1].steps))
    return Result(mean(returns[-len(returns) // 10 :]), rate)


def _evaluate(folder: Path, build: str) -> float:
    (model,) = folder.glob("results/run/*.onnx")
    flags = ["--env", build, "--base-port", str(free_ports(1)), "--episodes", "300", "--json"]
    result = json.loads(last_line([*OURS, "evaluate", model, *flags]))
    return float(result["mean_return"] + result.get("mean_group_return", 0))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.torch_scenes", description=__doc__)
    add = parser.add_argument
    add("--scenes", nargs="+", choices=SCENES, default=SCENES)
    add("--seeds", type=parse_seeds, default="1-3", help="default: %(default)s")
    add("--configs", type=Path, required=True, metavar="DIR", help="holds SCENE.yaml, in 1.1.0's keys only")
    add("--player-maker", type=Path, metavar="PROGRAM", help="as for benchmarks.speed")
    arguments = parser.parse_args()
    maker = arguments.player_maker and arguments.player_maker.absolute()
    ours, official = [*OURS, "train", "--set", "numerics=torch"], [str(peers.install("torch"))]

    print("| Scene | Score by seed | Exported | 1.1.0's score | Steps a second | 1.1.0's | Ratio |")
    print("| --- | --- | --- | --- | ---: | ---: | ---: |")
    root = Path(tempfile.mkdtemp(prefix="torch-scenes-"))
    for scene in arguments.scenes:
        config, task = arguments.configs.absolute() / f"{scene}.yaml", scene.partition("-")[0]
        own, theirs, exported = [], [], []
        for seed in arguments.seeds:
            folder = root / f"{scene}-{seed}"
            build = _build(task, folder, maker)
            own.append(_train(ours, config, seed, folder, build))
            exported.append(_evaluate(folder, build))
            folder = root / f"{scene}-{seed}-official"
            theirs.append(_train(official, config, seed, folder, _build(task, folder, maker)))
        scores = [each.score for each in own], exported, [each.score for each in theirs]
        rates = [median(each.steps_per_second for each in side) for side in (own, theirs)]
        cells = [", ".join(f"{score:.2f}" for score in column) for column in scores]
        cells += [f"{rates[0]:,.0f}", f"{rates[1]:,.0f}", f"{rates[0] / rates[1]:.1f}"]
        print(f"| `{scene}` | {' | '.join(cells)} |", flush=True)
    shutil.rmtree(root)  # After a failure it stays, with the logs.
    return 0


if __name__ == "__main__":
    sys.exit(main())
