"""Time configs/gym/pendulum-sac.yaml beside SBX's SAC, in turns. Needs a Python with: pip install sbx-rl

Both have the same layers, batch, updates per step and copies of the task. A rate is steps a second over
the last three quarters of a run.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import yaml

from benchmarks.episodes import Episode, Trial, in_workers, play, score
from benchmarks.runs import steady_rate
from mlagents_tf.cli.sweep import parse_seeds

_HERE = Path(__file__).parent
_TASK, _COPIES = "Pendulum-v1", 8


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pendulum", description=__doc__)
    parser.add_argument("--sbx-python", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--seeds", type=parse_seeds, default="1-3", help="default: %(default)s")
    arguments = parser.parse_args()
    config = yaml.safe_load((_HERE.parent / "configs/gym/pendulum-sac.yaml").read_bytes())
    (settings,) = config["behaviors"].values()

    ratios = []
    print("| Seed | Ours, steps a second | SBX | Our final return | SBX |\n|" + " ---: |" * 5)
    for seed in arguments.seeds:
        (ours,) = in_workers(play, [Trial(config, f"gym:{_TASK}?agents={_COPIES}", seed)], 1)
        command = [arguments.sbx_python, str(_HERE / "sbx_sac.py"), _TASK, str(seed), str(_COPIES)]
        printed = subprocess.check_output(command, input=json.dumps(settings), text=True)
        theirs = [Episode(*episode) for episode in json.loads(printed.splitlines()[-1])]
        rates = [steady_rate([each[:2] for each in run], settings["max_steps"]) for run in (ours, theirs)]
        ratios.append(rates[0] / rates[1])
        print(f"| {seed} | {rates[0]:,.0f} | {rates[1]:,.0f} | {score(ours):.0f} | {score(theirs):.0f} |")
    print(f"\nMedian of ours / SBX: {median(ratios):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
