"""Plays a model in an environment and measures its return."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import folder_name, split_team
from mlagents_tf.core.types import PLAYER_SHIFT, BehaviorSpec, Steps
from mlagents_tf.envs.base import Environment, Report
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.inference.onnx_policy import OnnxPolicy, mismatch

CONFIDENCE = 0.95
_MAX_SILENT_STEPS = 10_000
"""A behavior or agent that sends nothing for this many environment steps is taken to be gone."""
_PROGRESS_SECONDS = 10

ModelFactory = Callable[[BehaviorSpec], Model]
Agent = tuple[str, int]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """The episodes that a policy played, in the order in which they ended."""

    behavior: str
    returns: list[float]
    """Each episode's sum of rewards, undiscounted."""
    lengths: list[int]
    """Each episode's number of decisions."""
    group_returns: list[float] = field(default_factory=list)
    """Of the episodes that ended with their group's, if the environment has groups."""

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        return float(np.std(self.returns))

    @property
    def mean_length(self) -> float:
        return float(np.mean(self.lengths))

    @property
    def mean_group_return(self) -> float | None:
        return float(np.mean(self.group_returns)) if self.group_returns else None

    @property
    def interval(self) -> list[float] | None:
        """Student's 95% interval of the mean. One episode gives none."""
        from scipy.special import stdtrit  # Training never asks for it, and so does without SciPy.

        if (count := self.episodes) < 2:
            return None
        error = np.std(self.returns, ddof=1) / math.sqrt(count)
        margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error)
        return [self.mean_return - margin, self.mean_return + margin]

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        keys = ["behavior", "episodes", "mean_return", "interval"]
        return {key: getattr(self, key) for key in keys + ["mean_group_return"] * bool(self.group_returns)}

    def __repr__(self) -> str:
        figures = f"mean_return={self.mean_return:.4g}, std_return={self.std_return:.4g}"
        return f"Evaluation(behavior={self.behavior!r}, episodes={self.episodes}, {figures})"


class EpisodeReturns:
    """The returns of the first `episodes` episodes to start. The first to end would favour short ones."""

    def __init__(self, episodes: int) -> None:
        self.episodes = episodes
        self.returns: list[float] = []
        self.lengths: list[int] = []
        self.group_returns: list[float] = []
        """Only of the episodes that ended with their group's: an agent that dies early sees a part."""
        self._counted: dict[Agent, np.ndarray] = {}
        """The agent's own return so far, its group's, and its steps."""
        self._last_seen: dict[Agent, int] = {}
        self._groups: dict[Agent, int] = {}
        """Of the agents that are in a group and in mid-episode."""

    def add(self, behavior: str, steps: Steps, now: int) -> None:
        zeros = np.zeros_like(steps.reward)
        groups = zeros if steps.group_id is None else steps.group_id
        rewards = np.c_[steps.reward, zeros if steps.group_reward is None else steps.group_reward, zeros + 1]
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
                self._counted[agent] = np.zeros(3)
            self._last_seen[agent] = now
            if done:
                del self._last_seen[agent]
                if agent in self._counted:
                    own, shared, length = self._counted.pop(agent).tolist()
                    self.returns.append(own)
                    self.lengths.append(int(length))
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
    others: Mapping[str, Model] | None = None,
) -> Evaluation:
    """The behavior's teams play `policy`, deterministically without `rng`.

    Another behavior plays its model in `others`, or else gets zeros.
    """
    make_model, hint = policy
    behavior, report = _find_behavior(env, behavior, hint)
    onnx_policies: dict[str, OnnxPolicy] = {}
    counted, now, last_progress = EpisodeReturns(episodes), 0, time.monotonic()
    while True:
        actions = {}
        counted.drop_lost(report.lost_players, now)
        for name, steps in report.steps.items():
            own = split_team(name)[0]
            is_scored = behavior in (name, own)
            if name not in onnx_policies:
                model = make_model(env.specs[name]) if is_scored else (others or {}).get(own)
                if model is None:
                    continue
                if reason := mismatch(model, env.specs[name]):
                    whose = hint if is_scored else own
                    raise InputError(f"The model of {whose} cannot play {own}: {reason}.")
                onnx_policies[name] = OnnxPolicy(model, env.specs[name], rng)
            if is_scored:
                counted.add(name, steps, now)
            actions[name] = onnx_policies[name].act(steps)
        if len(counted.returns) >= episodes:
            return Evaluation(behavior, counted.returns, counted.lengths, counted.group_returns)
        if time.monotonic() - last_progress > _PROGRESS_SECONDS:
            logger.info("%d of %d episodes have ended.", len(counted.returns), episodes)
            last_progress = time.monotonic()
        env.send(actions)
        report, now = env.receive(), now + 1
