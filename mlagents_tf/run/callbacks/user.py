"""Calling a script's own callbacks, at the moments when the run can be saved whole."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlagents_tf.config.schema import Config
from mlagents_tf.inference.episodes import Evaluation
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.run import hooks
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.loop import Run


class UserCallbacks(Callback):
    """Put it last. Events wait for the end of their step, since an exception in mid-step would spoil it."""

    def __init__(self, callbacks: Sequence[hooks.Callback], config: Config, folder: Path) -> None:
        self._callbacks, self._config, self._folder = callbacks, config, folder
        self._run: hooks.Run | None = None
        self._events: list[tuple[str, tuple[Any, ...]]] = []
        self._stepped = [
            each
            for each in callbacks
            if getattr(each.on_step, "__func__", None) is not hooks.Callback.on_step
        ]

    def on_start(self, run: Run) -> None:
        self._run = hooks.Run(run, self._config, self._folder)
        for callback in self._callbacks:
            callback.on_start(self._run)

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        statistics = {tag: float(value) for tag, value in summary.scalars.items()}
        self._events.append(("on_summary", (behavior.name, summary.step, statistics)))

    def on_evaluation(self, behavior: Behavior, evaluation: Evaluation) -> None:
        self._events.append(("on_evaluation", (behavior.name, behavior.step, evaluation)))

    def on_checkpoint(self, behavior: Behavior, prefix: Path) -> None:
        self._events.append(("on_checkpoint", (behavior.name, behavior.step, prefix)))

    def on_step(self, run: Run) -> None:
        assert self._run
        if self._events:
            self._deliver()
        for callback in self._stepped:
            callback.on_step(self._run)

    def on_end(self, run: Run) -> None:
        if self._run is None:
            return
        try:
            self._deliver()
        finally:
            self._end(self._run, self._callbacks)

    def close(self) -> None:
        if self._run:
            self._run._is_over = True

    def _end(self, run: hooks.Run, callbacks: Sequence[hooks.Callback]) -> None:
        """Each may have something to close, whatever the one before it raises."""
        if callbacks:
            try:
                callbacks[0].on_end(run)
            finally:
                self._end(run, callbacks[1:])

    def _deliver(self) -> None:
        events, self._events = self._events, []  # After an exception, the rest are dropped.
        for hook, arguments in events:
            for callback in self._callbacks:
                getattr(callback, hook)(self._run, *map(copy.copy, arguments))
