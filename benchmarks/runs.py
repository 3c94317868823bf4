"""One timed run of one workload by one trainer."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import peers, timed_updates
from benchmarks.processes import OURS, Cost, Memory, RunError, last_line, run
from benchmarks.workloads import AGENTS, Workload
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.tools.compare.logs import is_event_file, read_events
from mlagents_tf.tools.sweep.processes import free_ports
from mlagents_tf.tools.sweep.trainers import OfficialTrainer
from mlagents_tf.tools.sweep.translation import CONFIG_FILE, translate

TRAINERS = ("ours", "0.15.1", "ours-flat", "1.1.0", "ours-torch", "limit", "in-process")
"""`ours-flat` gets 0.15.1's config and player, `ours-torch` has `numerics: torch`, and `limit` computes
nothing. The last has no player."""
PEER_NAMES = {peer.release: name for name, peer in peers.PEERS.items()}
_SUMMARIES = 8


class Measurement(NamedTuple):
    steps_per_second: float
    first_episode_seconds: float | None
    """From the launch to the first finished episode: the earliest proof in a player's log of steps taken."""
    private_megabytes: float | None
    """The peak. Only Linux tells."""
    update_milliseconds: float | None = None


class LoggedEpisode(NamedTuple):
    steps: float
    """Of all agents, so far."""
    seconds: float
    behavior: str
    length: int
    total: float


def measure(
    trainer: str, workload: Workload, folder: Path, player_maker: Path | None, variant: str = ""
) -> Measurement:
    """`variant` changes a part of our trainer: see `benchmarks.variants`."""
    folder.mkdir(parents=True)
    if trainer == "in-process":
        return _in_process(workload, folder)
    peer = (
        OfficialTrainer((str(peers.install(PEER_NAMES[trainer])),), trainer)
        if trainer in PEER_NAMES
        else None
    )
    if trainer == "ours-flat":
        peer = OfficialTrainer((*OURS, "train"), "0.15.1")
    if trainer == "limit":
        command = [sys.executable, "-m", "benchmarks.idle", "--steps", str(workload.steps)]
    else:
        command = _train(peer, workload.config(), folder)
    if trainer == "ours-torch":
        command += ["--set", "numerics=torch"]
    if variant:
        command = [sys.executable, "-m", "benchmarks.variants", variant, *command[len(OURS) :]]
    build = _make_player(workload, folder / "player", peer, player_maker)
    cost, episodes = play(command, build, folder, workload.builds)
    rate = steady_rate([(episode.steps, episode.seconds) for episode in episodes], workload.steps)
    return _measurement(rate, episodes[0].seconds - cost.launched, cost)


def memory_by_step(workload: Workload, folder: Path, companion_steps: int = 0) -> list[tuple[float, Memory]]:
    """Our trainer's memory as it plays through our player, beside the steps of the workload's behavior.

    With `companion_steps`, the scene has a second behavior, which finishes after that many.
    """
    folder.mkdir(parents=True)
    config, options = workload.config(), []
    if companion_steps:
        config["behaviors"]["Late"] = config["behaviors"][workload.behavior] | {"max_steps": companion_steps}
        options = ["--late-behavior-after", "0"]
    build = last_line([*OURS, "player", workload.env, "--out", folder / "player", *options])
    cost, episodes = play(_train(None, config, folder), build, folder)
    own = [episode for episode in episodes if episode.behavior.startswith(workload.behavior)]
    times, steps = [episode.seconds for episode in own], np.cumsum([episode.length for episode in own])
    running = [memory for memory in cost.memory if memory.seconds < times[-1]]
    return [(float(np.interp(memory.seconds, times, steps)), memory) for memory in running]


def play(
    command: Sequence[str], build: str, folder: Path, builds: int = 1
) -> tuple[Cost, list[LoggedEpisode]]:
    """Run a trainer in `folder` against copies of `build`, which log to `folder/player`."""
    options = ["--env", build, "--base-port", str(free_ports(builds)), "--num-envs", str(builds)]
    cost = run([*command, *options], folder)
    return cost, merge_logs([_read_log(log) for log in (folder / "player").glob("episodes-*.csv")])


def _read_log(log: Path) -> list[LoggedEpisode]:
    return [
        LoggedEpisode(
            float(row["steps"]),
            float(row["unix_time"]),
            row["behavior"],
            int(row["length"]),
            float(row["return"]),
        )
        for row in csv.DictReader(log.read_text("utf-8").splitlines())
    ]


def merge_logs(logs: Sequence[Sequence[LoggedEpisode]]) -> list[LoggedEpisode]:
    """In order of time, with the steps of all builds. Between two of its lines, a build's rate is even."""
    if len(logs) == 1:
        return list(logs[0])
    episodes = sorted((episode for log in logs for episode in log), key=lambda episode: episode.seconds)
    times, steps = [episode.seconds for episode in episodes], np.zeros(len(episodes))
    for log in filter(None, logs):
        steps += np.interp(times, [each.seconds for each in log], [each.steps for each in log])
    return [episode._replace(steps=total) for episode, total in zip(episodes, steps.tolist())]


def _measurement(rate: float, first_episode_seconds: float | None, cost: Cost) -> Measurement:
    private = max((memory.private_megabytes for memory in cost.memory), default=None)
    return Measurement(rate, first_episode_seconds, private)


def steady_rate(readings: Sequence[tuple[float, float]], steps: int) -> float:
    """Steps a second over the last three quarters of a run of `steps`, from (step, seconds) in order."""
    steady = [reading for reading in readings if steps / 4 <= reading[0] <= steps]
    if not steady or steady[-1][0] - steady[0][0] < steps / 4:
        raise RunError("its log covers too little of the run: it ended early, or has too few steps")
    return (steady[-1][0] - steady[0][0]) / (steady[-1][1] - steady[0][1])


def _in_process(workload: Workload, folder: Path) -> Measurement:
    command = _train(None, workload.config(summary_freq=workload.steps // _SUMMARIES), folder)
    timed = [sys.executable, "-m", timed_updates.__name__, *command[len(OURS) :]]
    cost = run([*timed, "--env", workload.env], folder)
    readings = {
        point.step: point.seconds
        for path in filter(is_event_file, folder.rglob("*"))
        for points in read_events(path).scalars.values()
        for point in points
    }
    measurement = _measurement(steady_rate(sorted(readings.items()), workload.steps), None, cost)
    result = folder / timed_updates.RESULT_FILE
    return measurement._replace(update_milliseconds=float(result.read_text()) if result.exists() else None)


def _make_player(workload: Workload, folder: Path, peer: OfficialTrainer | None, maker: Path | None) -> str:
    protocol = peer.protocol if peer else "1.5.0"
    if maker:
        era = "legacy" if protocol == "0.15.0" else "torch"
        return last_line(
            [maker, folder, workload.task, era, *workload.task_arguments, *workload.player_arguments]
        )
    options = ["--out", str(folder), "--protocol", protocol, *workload.player_arguments]
    return last_line([*OURS, "player", workload.env, *options])


def _train(peer: OfficialTrainer | None, settings: dict[str, Any], folder: Path) -> list[str]:
    """Write the config in the form that the trainer reads, and return its command. None is this trainer."""
    translation = translate(config_from_mapping(settings), peer.release if peer else None, agents=AGENTS)
    if translation.warnings:
        raise RunError(f"the work would not be the same. {' '.join(translation.warnings)}")
    for name, text in translation.files.items():
        (folder / name).write_text(text, "utf-8")
    program = peer.command if peer else (*OURS, "train")
    return [*program, CONFIG_FILE, "--run-id", "speed", "--seed", "1", *translation.flags]
