"""Training each mixture of the two sides as a sweep, within a budget of runs."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlagents_tf.core.errors import InputError, MlAgentsError
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.core.names import folder_name
from mlagents_tf.tools.compare.folders import find_runs
from mlagents_tf.tools.compare.group_rewards import with_group_rewards
from mlagents_tf.tools.compare.tables import number
from mlagents_tf.tools.explain.differences import Sides
from mlagents_tf.tools.explain.search import Flips
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.runner import SweepResult
from mlagents_tf.tools.sweep.seed import LOG_FILE, run_folder, run_name

_NAMES_SHOWN = 4

logger = logging.getLogger(__name__)


class UnfinishedError(MlAgentsError):
    """The budget is spent, or the user asked to stop. The runs so far are kept."""


class Trial(NamedTuple):
    flipped: list[str]
    seeds: list[int]
    folder: Path
    scores: np.ndarray
    """[seeds] final returns."""


class Trials:
    """A sweep's folder is named after all that decides its runs, so a later call finds them again.

    Args:
        prepare: the experiment of these overrides.
        sweep: trains an experiment's missing seeds in a folder.
    """

    def __init__(
        self,
        sides: Sides,
        behavior: str,
        seeds: Sequence[int],
        budget: int,
        folder: Path,
        prepare: Callable[[Sequence[str]], Experiment],
        sweep: Callable[[Experiment, Sequence[int], Path], SweepResult],
    ) -> None:
        self._sides, self._behavior, self._budget, self._folder = sides, behavior, budget, folder
        self._prepare, self._sweep = prepare, sweep
        self._seeds = {False: list(seeds), True: [max(seeds) + 1 + index for index in range(len(seeds))]}
        self.done: dict[tuple[Flips, bool], Trial] = {}
        self.notes: list[str] = []
        self.was_interrupted = False

    @property
    def runs(self) -> int:
        return sum(len(trial.seeds) for trial in self.done.values())

    def measure(self, flips: Flips, fresh: bool) -> np.ndarray:
        if (flips, fresh) not in self.done:
            self.done[flips, fresh] = self._run(flips, self._seeds[fresh])
        return self.done[flips, fresh].scores

    def _run(self, flips: Flips, seeds: list[int]) -> Trial:
        if self.runs + len(seeds) > self._budget:
            raise UnfinishedError(f"The budget of {self._budget} runs is spent. Raise --budget to go on.")
        sides = self._sides
        names = [name for name in sides.differences if name in flips]
        is_candidate = bool(names) and len(names) == len(sides.differences)
        experiment = self._prepare(
            sides.candidate if is_candidate else [*sides.baseline, *sides.flags(flips)]
        )
        identity = json.dumps([experiment.env, experiment.recorded_files, experiment.flags])
        folder = self._folder / hashlib.sha256(identity.encode()).hexdigest()[:10]
        shown = (
            ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} differences, up to {names[-1]}"
        )
        what = "the candidate" if is_candidate else f"flipping {shown}" if names else "the baseline"
        logger.info("Runs %d to %d: %s, in %s", self.runs + 1, self.runs + len(seeds), what, folder)
        result = self._sweep(experiment, seeds, folder)
        if result.interrupted:
            self.was_interrupted = True
            raise UnfinishedError("Stopped on request. The same command carries on from here.")
        scores = np.array([self._score(folder, seed, seed in result.failed) for seed in seeds])
        logger.info("Final return %s, from %s.", number(scores.mean()), ", ".join(map(number, scores)))
        return Trial(names, seeds, folder, scores)

    def _score(self, folder: Path, seed: int, has_failed: bool) -> float:
        """A seed that failed, as by diverging, counts with the return that it had reached."""
        work = folder / f"{run_name(seed)}{PARTIAL_SUFFIX}"
        run = run_folder(work, seed) if has_failed else folder / run_name(seed)
        try:
            own = folder_name(self._behavior, [each.name for each in run.glob("*/")])
            runs = [each for each in find_runs(run / own)[0] if each.has_reward]
        except InputError:
            runs = []
        if not runs:
            log = work / LOG_FILE if has_failed else run / "run_logs" / LOG_FILE
            raise MlAgentsError(f"Seed {seed} logged no return of {self._behavior}. See {log}")
        ((logged,),) = with_group_rewards([runs[:1]], [])
        if has_failed:
            self.notes.append(
                f"{work} failed at step {logged.last_step:,.0f}, and counts with its last return."
            )
        return logged.reward.final_mean(logged.last_step)
