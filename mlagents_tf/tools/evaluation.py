"""Plays a model in an environment and measures its return."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import folder_name, split_team
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, Steps
from mlagents_tf.envs.base import Environment, Report
from mlagents_tf.formats.onnx.model import Model, read_model
from mlagents_tf.formats.signatures import format_of, is_onnx
from mlagents_tf.inference.onnx_policy import OnnxPolicy, mismatch, why_not_playable

CONFIDENCE = 0.95
_MAX_SILENT_STEPS = 10_000
"""A behavior or agent that sends nothing for this many environment steps is taken to be gone."""
_PROGRESS_SECONDS = 10

ModelFactory = Callable[[BehaviorSpec], Model]
Agent = tuple[str, int]

logger = logging.getLogger(__name__)


class EpisodeReturns:
    """The returns of the first `episodes` episodes to start. The first to end would favour short ones."""

    def __init__(self, episodes: int) -> None:
        self.episodes = episodes
        self.returns: list[float] = []
        self.group_returns: list[float] = []
        """Only of the episodes that ended with their group's: an agent that dies early sees a part."""
        self._counted: dict[Agent, np.ndarray] = {}
        """The agent's own return so far, and its group's."""
        self._last_seen: dict[Agent, int] = {}
        self._groups: dict[Agent, int] = {}
        """Of the agents that are in a group and in mid-episode."""

    def add(self, behavior: str, steps: Steps, now: int) -> None:
        zeros = np.zeros_like(steps.reward)
        groups = zeros if steps.group_id is None else steps.group_id
        rewards = np.c_[steps.reward, zeros if steps.group_reward is None else steps.group_reward]
        rows = zip(steps.done.tolist(), steps.agent_id.tolist(), groups.tolist(), rewards)
        for agent_id in steps.agent_id[steps.done].tolist():
            self._groups.pop((behavior, agent_id), None)
        playing_groups = {group for (name, _), group in self._groups.items() if name == behavior}
        # An agent can end one episode and start the next in the same step, so endings come first.
        for done, agent_id, group, reward in sorted(rows, key=lambda row: not row[0]):
            agent = behavior, agent_id
            if agent in self._counted:
                self._counted[agent] += reward
            elif not done and agent not in self._last_seen and self._has_room():
                self._counted[agent] = np.zeros(2)
            self._last_seen[agent] = now
            if done:
                del self._last_seen[agent]
                if agent in self._counted:
                    own, shared = self._counted.pop(agent).tolist()
                    self.returns.append(own)
                    if (group or shared) and group not in playing_groups:
                        self.group_returns.append(shared)
            elif group:
                self._groups[agent] = group

    def _has_room(self) -> bool:
        return len(self.returns) + len(self._counted) < self.episodes

    def drop_lost(self, players: Iterable[int], now: int) -> None:
        """Give up on episodes that will never end. Later ones take their places."""
        for agent, seen in list(self._last_seen.items()):
            if agent[1] >> PLAYER_SHIFT in players or now - seen > _MAX_SILENT_STEPS:
                del self._last_seen[agent]
                self._groups.pop(agent, None)
                if self._counted.pop(agent, None) is not None:
                    logger.warning("An agent left in mid-episode. Another episode is played in its place.")


def open_policy(path: Path, behavior: str | None) -> tuple[ModelFactory, str]:
    """Read `path` now, so that a bad one starts no player. Also returns the behavior that it is named for."""
    if is_onnx(path):
        model = read_model(path)
        if reason := why_not_playable(model):
            raise InputError(f"{path} cannot be played: {reason}.")
        return lambda _: model, path.stem

    # Any other source needs TensorFlow. It is played as the model that Unity would get.
    from mlagents_tf.export.onnx.exporter import checked_model
    from mlagents_tf.export.unity.targets import default_target
    from mlagents_tf.formats.sources import read_checked_source, with_sensors

    source = read_checked_source(path, behavior)

    def make(spec: BehaviorSpec) -> Model:
        policy = with_sensors(source, spec.sensors)
        return checked_model(policy, default_target(policy.spec, None, warn=False), deterministic=False)

    is_named = format_of(source.path) in ("nn", "onnx") or source.path.suffix == ".bytes"
    return make, source.path.stem if is_named else source.path.parent.name


def _find_behavior(env: Environment, wanted: str | None, hint: str) -> tuple[str, Report]:
    """The behavior's name, with a team only if `wanted` has one, and the first report that mentions it."""
    report = env.reset()
    for _ in range(_MAX_SILENT_STEPS):
        names = sorted({split_team(name)[0] for name in env.specs})
        if wanted in names or wanted in env.specs:
            return str(wanted), report
        if names and wanted is None:
            named = names if len(names) == 1 else [n for n in names if folder_name(n, [hint]) == hint]
            if not named:
                raise InputError(
                    f"The environment has the behaviors {', '.join(names)}. Choose with --behavior."
                )
            return named[0], report
        env.send({})
        report = env.receive()
    raise InputError(
        f"No agent of {wanted or 'any behavior'} appeared. Seen: {', '.join(env.specs) or 'none'}."
    )


def play(
    env: Environment,
    policy: tuple[ModelFactory, str],
    behavior: str | None,
    episodes: int,
    rng: np.random.Generator | None,
) -> dict[str, Any]:
    """The behavior's teams play `policy`, deterministically without `rng`. Other behaviors get zeros."""
    make_model, hint = policy
    behavior, report = _find_behavior(env, behavior, hint)
    onnx_policies: dict[str, OnnxPolicy] = {}
    counted, now, last_progress = EpisodeReturns(episodes), 0, time.monotonic()
    while True:
        actions = {}
        counted.drop_lost(report.lost_players, now)
        for name, steps in report.steps.items():
            if behavior not in (name, split_team(name)[0]):
                continue
            if name not in onnx_policies:
                model = make_model(env.specs[name])
                if reason := mismatch(model, env.specs[name]):
                    raise InputError(f"The model of {hint} cannot play {behavior}: {reason}.")
                onnx_policies[name] = OnnxPolicy(model, env.specs[name], rng)
            counted.add(name, steps, now)
            actions[name] = onnx_policies[name].act(steps)
        if len(counted.returns) >= episodes:
            result = {"behavior": behavior, **summarize(counted.returns)}
            if counted.group_returns:
                result["mean_group_return"] = float(np.mean(counted.group_returns))
            return result
        if time.monotonic() - last_progress > _PROGRESS_SECONDS:
            logger.info("%d of %d episodes have ended.", len(counted.returns), episodes)
            last_progress = time.monotonic()
        env.send(actions)
        report, now = env.receive(), now + 1


def summarize(returns: list[float]) -> dict[str, Any]:
    """The mean, with Student's interval. One episode gives no interval."""
    count, mean, interval = len(returns), float(np.mean(returns)), None
    if count > 1:
        margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.std(returns, ddof=1) / math.sqrt(count))
        interval = [mean - margin, mean + margin]
    return {"episodes": count, "mean_return": mean, "interval": interval}
