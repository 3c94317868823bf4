"""Kill a run at random moments, resume it each time, and check that nothing more than promised is lost.

python -m benchmarks.soak [--kills 50] [--seed 0]
"""

import argparse
import importlib
import multiprocessing
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from mlagents_tf.cli.main import main as command
from mlagents_tf.cli.process import tune_process
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.core.trees import read_tree

INTERVAL = 240
_EPISODES = 48
"""Steps that arrive at once, from 12 agents' episodes of 4. A progress line follows each such batch."""
_CONFIG = {
    "trainer_type": "sac",
    "numerics": "corrected",
    "hyperparameters": {
        "batch_size": 16,
        "buffer_size": 2000,
        "steps_per_update": 4,
        "learning_rate_schedule": "constant",
        "save_replay_buffer": True,
    },
    "network_settings": {"hidden_units": 8, "num_layers": 1, "normalize": True},
    "summary_freq": _EPISODES,
    "checkpoint_interval": INTERVAL,
    "keep_checkpoints": 2,
}
_MOMENTS = {"start-up": 1, "training": 4, "a save": 4, "the exit": 1}
"""What a kill is aimed at, with its weight."""
_START_UP_SECONDS = 1.5
_CHANGES_IN_A_SAVE = 14
"""About how often a file appears, is renamed or is removed."""
_PATIENCE_SECONDS = 300


class SoakError(Exception):
    pass


def _train(arguments: list[str], log: Path) -> None:
    with log.open("wb") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.exit(command(arguments))


class Launch:
    """`mlagents-tf train` in a process of its own, forked so that TensorFlow is imported only once."""

    def __init__(self, root: Path, run_id: str, max_steps: int) -> None:
        self.folder, self._log = root / run_id / "Recall", root / "log"
        arguments = ["train", str(root / "config.yaml"), "--env", "task:recall?delay=3", "--engine", "feed"]
        arguments += [
            "--seed=1",
            f"--results-dir={root}",
            f"--run-id={run_id}",
            f"--set=max_steps={max_steps}",
        ]
        arguments += ["--resume"] if self.folder.parent.exists() else []
        self._log.write_bytes(b"")
        self.process = multiprocessing.get_context("fork").Process(target=_train, args=(arguments, self._log))
        self.process.start()

    def output(self) -> str:
        return self._log.read_text()

    def step(self, pattern: str) -> int:
        """The last number after `pattern` in its output, or 0."""
        return int(["0", *re.findall(pattern + r" ([\d,]+)", self.output())][-1].replace(",", ""))

    def is_writing(self) -> bool:
        return any(self.folder.glob(f".*{PARTIAL_SUFFIX}*"))

    def kill_at(self, moment: str, rng: random.Random) -> None:
        """Moments are counted in what the run does, so that they spread alike on a slow machine."""
        try:
            if moment == "start-up":
                time.sleep(rng.uniform(0, _START_UP_SECONDS))
                return
            lines = rng.randint(1, 3 * INTERVAL // _EPISODES)
            self._wait_until(lambda: self.output().count("Recall: step") >= lines)
            if moment == "the exit":
                self.process.terminate()
            for _ in range(0 if moment == "training" else rng.randint(1, _CHANGES_IN_A_SAVE)):
                self._wait_for_a_change()
            time.sleep(rng.uniform(0, 0.002))
        finally:
            self.process.kill()
            self.process.join()

    def _wait_for_a_change(self) -> None:
        before = set(self.folder.iterdir())
        self._wait_until(lambda: set(self.folder.iterdir()) != before or self.process.exitcode == 0)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if self.process.exitcode or time.monotonic() > deadline:
                raise SoakError(f"The run failed, or hangs:\n{self.output()}")
            time.sleep(0.001)

    def finish(self) -> None:
        self.process.join()
        if self.process.exitcode:
            raise SoakError(f"The run failed:\n{self.output()}")


def _check_resume(trainer: Launch, reached: int) -> int | None:
    """The steps that it lost, or None if it was killed before it could tell."""
    output = trainer.output()
    if re.search(
        "^error|Traceback|damaged|Falling back|no saved replay buffer|has no replay", output, re.MULTILINE
    ):
        raise SoakError(f"A resume went wrong:\n{output}")
    if "Recall: SAC" not in output:
        return None
    if (lost := reached - trainer.step("resuming from .* at step")) > INTERVAL:
        raise SoakError(f"{lost} steps were lost, after step {reached}:\n{output}")
    return max(lost, 0)


def _undo_checkpoint_without_buffer(root: Path, folder: Path) -> bool:
    """A kill before the buffer of an exit, or of the first save, keeps the weights but not the exact run.

    So a copy must resume from them, and the run itself is put back by one checkpoint.
    """
    from mlagents_tf.formats.locate import step_in_name
    from mlagents_tf.formats.saver import listed_checkpoints, write_checkpoint_list
    from mlagents_tf.run.storage.checkpoint_files import buffer_path, remove_files, state_path

    prefixes = listed_checkpoints(folder)
    if not prefixes or buffer_path(prefixes[0]).exists():
        return False
    newest, *older = prefixes
    if older and not read_tree(state_path(newest), "at_exit")["at_exit"]:
        return False
    shutil.copytree(folder.parent, root / "copy")
    copy = Launch(root, "copy", step_in_name(newest) + 1)
    copy.finish()
    if copy.step("resuming from .* at step") != step_in_name(newest):
        raise SoakError(f"The weights of {newest.name} were lost with its buffer:\n{copy.output()}")
    shutil.rmtree(root / "copy")
    if older:
        write_checkpoint_list(folder, older)
        remove_files(newest)
    else:
        shutil.rmtree(folder.parent)
    return True


def _variables(folder: Path) -> dict[str, np.ndarray]:
    from mlagents_tf.formats.saver import listed_checkpoints, read_tensors

    return read_tensors(listed_checkpoints(folder)[0])


def soak(root: Path, kills: int, rng: random.Random) -> str:
    """Raises SoakError at the first broken promise."""
    (root / "config.yaml").write_text(yaml.safe_dump({"behaviors": {"Recall": _CONFIG}}))
    aims, losses, in_mid_write, reached = Counter[str](), [], 0, 0
    undone = 0
    for number in range(1, kills + 1):
        (moment,) = rng.choices(list(_MOMENTS), list(_MOMENTS.values()))
        trainer = Launch(root, "killed", 10**9)
        trainer.kill_at(moment, rng)
        losses.append(_check_resume(trainer, reached))
        reached = trainer.step("Recall: step") or reached
        aims[moment] += 1
        in_mid_write += moment != "start-up" and trainer.is_writing()
        undone += _undo_checkpoint_without_buffer(root, trainer.folder)
        print(f"Kill {number}, aimed at {moment}: step {reached:,}", file=sys.stderr)

    last = Launch(root, "killed", reached + 2 * INTERVAL)
    last.finish()
    losses.append(_check_resume(last, reached))
    unbroken = Launch(root, "unbroken", reached + 2 * INTERVAL)
    unbroken.finish()
    ours, expected = _variables(last.folder), _variables(unbroken.folder)
    if differing := [name for name in expected if not np.array_equal(ours[name], expected[name])]:
        raise SoakError(f"The killed run differs from an unbroken one in {', '.join(differing)}.")
    return (
        f"{kills} kills, aimed at {', '.join(f'{moment} ({count})' for moment, count in aims.items())}; "
        f"{in_mid_write} left a file half written, and {undone} kept new weights without their buffer.\n"
        f"Every resume worked, and lost at most {max(filter(None, losses), default=0)} steps, "
        f"with a checkpoint every {INTERVAL}.\n"
        f"At step {int(ours['global_step']):,}, its variables equal an unbroken run's, bit for bit."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    arguments = parser.parse_args()
    tune_process()
    importlib.import_module("mlagents_tf.run.ending")  # And with it the rest, ahead of the forks.
    with tempfile.TemporaryDirectory() as root:
        try:
            print(soak(Path(root), arguments.kills, random.Random(arguments.seed)))
        except SoakError as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
