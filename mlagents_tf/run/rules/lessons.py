"""Which environment parameters hold now, as curricula advance."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlagents_tf.config.parameters import CompletionCriteria, Lesson, SamplerSettings, sampler_type
from mlagents_tf.config.readers.validation import suggestion
from mlagents_tf.config.schema import Config
from mlagents_tf.core.types import Sampler, State, Statistic
from mlagents_tf.run.rules.resampler import Resampler

_SEEDS = 2**31  # Unity takes a seed as an int32.

logger = logging.getLogger(__name__)


class LessonChange(NamedTuple):
    changed: bool = False
    """Send `Lessons.parameters()` to the environment."""
    reset: bool = False
    """Then reset it, and drop the unfinished episodes."""


_NO_CHANGE = LessonChange()


@dataclass
class _CurriculumState:
    """A curriculum's current lesson. It belongs to a behavior under 0.15's rules, else to a parameter."""

    name: str
    per_behavior: bool
    lessons: tuple[Lesson, ...]
    number: int = 0
    smoothed: float = 0.0

    @property
    def criteria(self) -> CompletionCriteria | None:
        return self.lessons[self.number].completion_criteria if self.number + 1 < len(self.lessons) else None

    def go_to(self, number: int) -> None:
        self.number = max(0, min(number, len(self.lessons) - 1))

    def is_passed(self, criteria: CompletionCriteria, measure: float) -> bool:
        """Also updates the smoothed measure. It is called at every step, so that converges quickly."""
        if math.isnan(measure) or (self.per_behavior and measure == 0):  # 0.15 skips a measure of 0.
            return False
        if criteria.signal_smoothing and (self.per_behavior or criteria.measure == "reward"):
            measure = self.smoothed = 0.25 * self.smoothed + 0.75 * measure
        return measure > criteria.threshold


class _ReturnWindow:
    """A behavior's latest returns. The mean is kept, because it is read far more often than it changes."""

    def __init__(self, length: int) -> None:
        self.latest: deque[float] = deque(maxlen=length)
        self.mean = math.nan

    def add(self, returns: Iterable[float]) -> None:
        self.latest.extend(map(float, returns))
        self.mean = sum(self.latest) / len(self.latest) if self.latest else math.nan

    def clear(self) -> None:
        self.latest.clear()
        self.mean = math.nan


class Lessons:
    """A run's environment parameters.

    Send `parameters()` before the first reset. Then, for each step of the environment, pass finished episodes
    to `add_returns` and call `step`.
    """

    def __init__(
        self,
        config: Config,
        seed: int,
        first_lesson: int = 0,
        rating: Callable[[str], float | None] = lambda _: None,
    ) -> None:
        """`rating(behavior)` is its Elo in self-play, if it has one."""
        self._rating = rating
        self._curricula = {name: each.curriculum for name, each in config.environment_parameters.items()}
        self._states: dict[str, _CurriculumState] = {}
        self._state_of: dict[str, _CurriculumState] = {}
        for name, parameter in config.environment_parameters.items():
            for lessons in (*parameter.overridden, parameter.curriculum):
                self._state_of[name] = self._add_curriculum(name, lessons, first_lesson)
        self._returns = {name: _ReturnWindow(length) for name, length in self._window_lengths().items()}
        self._seeds = self._sampler_seeds(seed)
        self._resampler = Resampler(seed)
        self._steps = 0
        self._has_checked_names = False
        self._refresh(redraw=True)

    @property
    def can_advance(self) -> bool:
        return bool(self._pending_criteria)

    @property
    def passed(self) -> int:
        """How many lessons lie behind, over all curricula."""
        return sum(curriculum.number for curriculum in self._states.values())

    def parameters(self) -> dict[str, Sampler]:
        """Each parameter's current sampler. A value that the trainer draws itself is sent as a constant."""
        current = {}
        for name in self._curricula:
            number, sampler = self._current(name)
            if name in self._resampler.values:
                current[name] = Sampler("constant", (self._resampler.values[name],))
            else:
                current[name] = Sampler(sampler_type(sampler), sampler.values, self._seeds[name][number])
        return current

    def add_returns(self, behavior: str, returns: Iterable[float]) -> None:
        """The undiscounted environment returns of episodes that ended. In self-play, the learner's only."""
        if behavior in self._returns:
            self._returns[behavior].add(returns)

    def step(self, progress: Mapping[str, float], *, resetting: bool = False) -> LessonChange:
        """Count one step of the environment.

        Args:
            progress: for each behavior seen so far, its step divided by its `max_steps`.
            resetting: the caller will reset anyway, as for a team change. Every reset has its own draw.
        """
        self._steps += 1
        if progress and not self._has_checked_names:
            self._has_checked_names = True
            self._warn_of_missing_behaviors(progress.keys())
        passed = [
            (curriculum, criteria)
            for curriculum, criteria in self._pending_criteria
            if self._passes(curriculum, criteria, progress)
        ]
        reset = resetting or any(self._steps % interval == 0 for interval in self._intervals)
        if not passed and not reset:
            return _NO_CHANGE
        for curriculum, criteria in passed:
            self._advance(curriculum)
            reset = reset or curriculum.per_behavior or criteria.require_reset
        self._refresh(redraw=reset)
        return LessonChange(changed=bool(self._curricula), reset=reset)

    def statistics(self, behavior: str) -> list[Statistic]:
        """The lesson numbers that belong in this behavior's summary, under their own era's tags."""
        numbers = {}
        for curriculum in self._states.values():
            if not curriculum.per_behavior and curriculum.name not in self._resampler.values:
                numbers[f"Environment/Lesson Number/{curriculum.name}"] = curriculum.number
            elif curriculum.per_behavior and curriculum.name == behavior:
                numbers["Environment/Lesson"] = curriculum.number
        return [Statistic(tag, number, "latest") for tag, number in numbers.items()]

    def state(self) -> State:
        return {
            "steps": self._steps,
            "tracks": {
                key: [curriculum.number, curriculum.smoothed] for key, curriculum in self._states.items()
            },
            "returns": {name: np.array(returns.latest) for name, returns in self._returns.items()},
            **self._resampler.state(),
        }

    def load_state(self, state: State) -> None:
        """The config may have changed since: whatever it no longer has is skipped."""
        self._steps = state["steps"]
        for key in self._states.keys() & state["tracks"].keys():
            number, self._states[key].smoothed = state["tracks"][key]
            self._states[key].go_to(number)
        for name, returns in self._returns.items():
            returns.clear()
            returns.add(state["returns"].get(name, ()))
        self._resampler.load_state(state)
        self._refresh(redraw=False)

    def continue_from(self, numbers: Mapping[str, int]) -> None:
        """Take up the legacy trainer's lesson numbers, by parameter or behavior."""
        for curriculum in self._states.values():
            curriculum.go_to(numbers.get(curriculum.name, curriculum.number))
        self._refresh(redraw=False)

    def _warn_of_missing_behaviors(self, connected: Collection[str]) -> None:
        for behavior in self._returns:
            if behavior not in connected:
                logger.warning(
                    "A lesson measures the behavior %s, but no connected behavior has that name. "
                    "Unless one appears later, the lesson never ends. %s",
                    behavior,
                    suggestion(behavior, connected),
                )

    def _add_curriculum(
        self, parameter: str, lessons: tuple[Lesson, ...], first_lesson: int
    ) -> _CurriculumState:
        criteria = lessons[0].completion_criteria
        if criteria and criteria.rules == "0.15":
            key, curriculum = (
                f"behavior {criteria.behavior}",
                _CurriculumState(criteria.behavior, True, lessons),
            )
        else:
            key, curriculum = f"parameter {parameter}", _CurriculumState(parameter, False, lessons)
        curriculum.go_to(first_lesson)
        return self._states.setdefault(key, curriculum)

    def _window_lengths(self) -> dict[str, int]:
        """A behavior has one window, as long as the longest `min_lesson_length` asked of it."""
        lengths: dict[str, int] = {}
        for curriculum in self._states.values():
            for criteria in filter(None, (lesson.completion_criteria for lesson in curriculum.lessons)):
                length = max(criteria.min_lesson_length, 0 if curriculum.per_behavior else 1)
                lengths[criteria.behavior] = max(length, lengths.get(criteria.behavior, 0))
        return lengths

    def _sampler_seeds(self, seed: int) -> dict[str, list[int]]:
        """Lessons with no seed of their own count up from the run's, in the file's order."""
        seeds = itertools.count(seed)
        return {
            name: [(next(seeds) if each.value.seed < 0 else each.value.seed) % _SEEDS for each in lessons]
            for name, lessons in self._curricula.items()
        }

    def _current(self, name: str) -> tuple[int, SamplerSettings]:
        number = min(self._state_of[name].number, len(self._curricula[name]) - 1)
        return number, self._curricula[name][number].value

    def _passes(
        self, curriculum: _CurriculumState, criteria: CompletionCriteria, progress: Mapping[str, float]
    ) -> bool:
        returns = self._returns[criteria.behavior]
        if criteria.behavior not in progress or len(returns.latest) < criteria.min_lesson_length:
            return False
        if criteria.measure == "elo":
            rating = self._rating(criteria.behavior)
            return rating is not None and curriculum.is_passed(criteria, rating)
        measure = progress[criteria.behavior] if criteria.measure == "progress" else returns.mean
        return curriculum.is_passed(criteria, measure)

    def _advance(self, curriculum: _CurriculumState) -> None:
        curriculum.go_to(curriculum.number + 1)
        logger.info(
            "%s is now in lesson %d (%s).",
            curriculum.name,
            curriculum.number,
            curriculum.lessons[curriculum.number].name,
        )
        for behavior, returns in self._returns.items():
            if not curriculum.per_behavior or behavior == curriculum.name:
                returns.clear()

    def _refresh(self, *, redraw: bool) -> None:
        """Cache the current lessons' criteria and resampling intervals, which `step` reads every time."""
        self._pending_criteria = [
            (curriculum, curriculum.criteria) for curriculum in self._states.values() if curriculum.criteria
        ]
        samplers = {name: self._current(name)[1] for name in self._curricula}
        self._intervals = {each.resampling_interval for each in samplers.values() if each.resampling_interval}
        self._resampler.refresh(samplers, redraw=redraw)
