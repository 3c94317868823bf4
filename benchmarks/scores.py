"""Final returns on eight scenarios: the mean over the last tenth of a run's episodes, for each seed."""

import argparse
import csv
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.episodes import Trial, in_workers, play, score, scratch_folder
from benchmarks.processes import last_line
from benchmarks.scenarios import scenario_document
from mlagents_tf.cli.sweep import parse_count, parse_seeds


class Scenario(NamedTuple):
    settings: str
    task: str
    options: dict[str, int]
    steps: int | None = None

    @property
    def env(self) -> str:
        return f"task:{self.task}?" + "&".join(f"{key}={value}" for key, value in self.options.items())

    def run(self, seed: int, *overrides: str) -> Trial:
        return Trial(scenario_document(self.settings, self.steps), self.env.rstrip("?"), seed, overrides)


SCENARIOS = {
    **{
        name: Scenario(name, name[:-4], {})
        for name in ("reach-ppo", "reach-sac", "recall-ppo", "recall-sac", "look-ppo")
    },
    # Episodes shorter than a sequence.
    "padded-sac": Scenario("recall-sac", "recall-continuous", {"delay": 2, "jitter": 5}),
    # The answer is due after the sequence that saw the cue.
    "beyond-sac": Scenario("recall-sac", "recall-continuous", {"delay": 11}, 30_000),
    "beyond-ppo": Scenario("recall-ppo", "recall-continuous", {"delay": 11}, 40_000),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scores", description=__doc__)
    add = parser.add_argument
    add("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--seeds", type=parse_seeds, default="1-5", help="default: %(default)s")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="as for train")
    add("--jobs", type=parse_count, default=1, help="runs at once")
    add(
        "--player-maker",
        metavar="PROGRAM",
        help="train against the builds of `PROGRAM DIR TASK ERA [OPTIONS]`",
    )
    add("--era", default="legacy", help="for --player-maker (default: %(default)s)")
    add("--configs", type=Path, metavar="DIR", help="train with DIR/NAME.yaml, not the settings built in")
    add("--tenths", action="store_true", help="print each seed's mean over every tenth of its episodes")
    arguments = parser.parse_args()

    with scratch_folder() as folder:
        runs: list[Trial] = []
        for name in arguments.scenarios:
            scenario = SCENARIOS[name]
            own = [scenario.run(seed, *arguments.set) for seed in arguments.seeds]
            if arguments.configs:
                document = yaml.safe_load((arguments.configs / f"{scenario.settings}.yaml").read_bytes())
                steps = [f"max_steps={scenario.steps}"] if scenario.steps else []
                own = [run._replace(config=document, overrides=(*run.overrides, *steps)) for run in own]
            if arguments.player_maker:
                options = [f"--{key}={value}" for key, value in scenario.options.items()]
                build = last_line(
                    [arguments.player_maker, folder / name, scenario.task, arguments.era, *options]
                )
                own = [run._replace(env=build) for run in own]
            runs += own
        results = in_workers(play, runs, arguments.jobs)
        print("| Scenario | Mean | By seed |\n| --- | ---: | --- |")
        for name in arguments.scenarios:
            played = [next(results) for _ in arguments.seeds]
            scores = [score(episodes) for episodes in played]
            print(
                f"| {name} | {statistics.mean(scores):.3f} | {', '.join(f'{s:.3f}' for s in scores)} |",
                flush=True,
            )
            for seed, episodes in zip(arguments.seeds, played) if arguments.tenths else ():
                tenths = np.array_split([episode.total for episode in episodes], 10)
                print(f"| {name}, seed {seed} | | {', '.join(f'{each.mean():.2f}' for each in tenths)} |")
        if arguments.player_maker:
            logs = [log.read_text("utf-8").splitlines() for log in folder.glob("*/episodes-*.csv")]
            bad = sum(int(row["bad_actions"]) for log in logs for row in csv.DictReader(log))
            print(f"\nBad actions in the players' {len(logs)} logs: {bad}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
