"""An in-process environment, reported agent by agent as a Unity scene of the chosen era would be."""

import argparse
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlagents_tf.core.errors import InputError, PlayerError
from mlagents_tf.core.names import split_team
from mlagents_tf.core.types import Actions, BehaviorSpec, Statistic, Steps
from mlagents_tf.envs.base import Environment, Report
from mlagents_tf.envs.make import make_env
from mlagents_tf.envs.tasks.groups import GroupEnvironment
from mlagents_tf.envs.unity.player.episodes import EpisodeLog
from mlagents_tf.envs.unity.wire.brains import split_action
from mlagents_tf.envs.unity.wire.messages import Message
from mlagents_tf.envs.unity.wire.sensor_writer import ObservationWriter
from mlagents_tf.envs.unity.wire.versions import KNOWN, Protocol, parse_protocol


def choose_protocol(name: str) -> Protocol:
    protocol = parse_protocol(name)
    if protocol is None:
        raise InputError(f"--protocol {name} is unknown. The player speaks {KNOWN}, such as 1.5.0.")
    return protocol


def task_name(task: str) -> str:
    """As `--env` spells it."""
    return task if task.startswith(("task:", "gym:")) else f"task:{task}"


def open_task(task: str, seed: int, protocol: Protocol) -> Environment:
    environment = make_env(task_name(task), seed=seed)
    specs = environment.specs.values()
    sensors = [sensor for spec in specs for sensor in spec.sensors]
    for feature, minor, is_used in (
        ("agent groups", 5, isinstance(environment, GroupEnvironment)),
        ("buffer observations", 5, any(sensor.kind == "entities" for sensor in sensors)),
        ("goal observations", 4, any(sensor.is_goal for sensor in sensors)),
        ("hybrid actions", 3, any(spec.continuous and spec.branches for spec in specs)),
    ):
        if is_used and protocol.number < (1, minor):
            environment.close()
            raise InputError(f"{task} has {feature}, which need --protocol 1.{minor}.0 or later.")
    return environment


class Stage(NamedTuple):
    """What the scenes of one player share."""

    protocol: Protocol
    channels_first: bool
    declared_order: bool
    stacked_png: bool
    options: argparse.Namespace
    ids: Iterator[int]
    rng: np.random.Generator
    log: EpisodeLog


@dataclass(slots=True)
class _Agent:
    id: int
    total: float = 0.0
    length: int = 0
    bad_actions: int = 0
    observations: tuple[bytes, ...] = ()
    is_away: bool = False
    unsent_ending: dict[str, Any] = field(default_factory=dict)


class Entry(NamedTuple):
    fields: dict[str, Any]
    """Of an AgentInfo."""
    agent: _Agent
    row: int | None
    """Where the environment expects its action. None if the episode has ended."""


class Behavior:
    """One behavior's agents."""

    def __init__(self, name: str, spec: BehaviorSpec, stage: Stage) -> None:
        self.name = name
        self.spec = spec
        self._stage = stage
        self._writer = ObservationWriter(
            spec.sensors,
            channels_first=stage.channels_first,
            declared_order=stage.declared_order,
            stacked_png=stage.stacked_png,
            described=stage.protocol.number >= (1, 4),
        )
        self._agents: dict[int, _Agent] = {}
        self._zeros: tuple[list[float], list[float]] = [0] * spec.continuous, [0] * len(spec.branches)
        self._actions: list[tuple[list[float], list[float]]] = []

    def restart(self) -> None:
        """A reset keeps the ids, and reports no ending."""
        self._agents = {key: _Agent(agent.id) for key, agent in self._agents.items() if not agent.is_away}

    def entries(self, steps: Steps) -> list[Entry]:
        observations = self._writer.write(steps.observations)
        masks = [[]] * len(observations) if steps.action_mask.all() else (steps.action_mask == 0).tolist()
        columns = (steps.agent_id, steps.reward, steps.terminated, steps.truncated)
        entries, row = [], 0
        for blobs, mask, group, key, reward, terminated, truncated in zip(
            observations, masks, _group_fields(steps), *(column.tolist() for column in columns)
        ):
            agent = self._agents.get(key) or self._agents.setdefault(key, _Agent(next(self._stage.ids)))
            agent.total += reward + group.get("group_reward", 0)
            fields = {"id": agent.id, "reward": reward, "observations": blobs, **group}
            if terminated or truncated:
                entry = self._end(key, agent, fields, truncated)
            else:
                entry = self._decide(agent, fields, mask, row)
                row += 1
            if entry is not None:
                entries.append(entry)
        self._actions = [self._zeros] * row
        return entries

    def take_actions(self, entries: list[Entry], actions: list[Message]) -> None:
        """An empty list leaves zeros, as in Unity."""
        if not self._stage.protocol.is_legacy:
            entries = [entry for entry in entries if entry.row is not None]
        if actions and len(actions) != len(entries):
            raise PlayerError(f"The trainer sent {len(actions)} actions for {len(entries)} of {self.name}.")
        for (fields, agent, row), action in zip(entries, actions):
            if row is not None:
                self._actions[row] = self._checked(agent, action, fields.get("forbidden"))

    def actions(self) -> Actions:
        count, spec = len(self._actions), self.spec
        continuous = np.array([values for values, _ in self._actions], np.float32)
        discrete = np.array([choices for _, choices in self._actions], np.int32)
        return Actions(
            continuous.reshape(count, spec.continuous), discrete.reshape(count, len(spec.branches))
        )

    def _decide(self, agent: _Agent, fields: dict[str, Any], mask: list[bool], row: int) -> Entry | None:
        if agent.is_away:
            return None
        churn = self._stage.options.churn
        if churn and agent.length and self._stage.rng.random() < churn:
            agent.is_away = True  # The environment plays its episode out, unseen.
            self._log(agent, "vanished")
            return Entry(fields | {"done": True}, agent, None)
        agent.length += 1
        agent.observations = fields["observations"]
        if mask:
            fields["forbidden"] = mask
        if agent.unsent_ending:
            fields |= agent.unsent_ending
            agent.unsent_ending = {}
        return Entry(fields, agent, row)

    def _end(self, key: int, agent: _Agent, fields: dict[str, Any], truncated: bool) -> Entry | None:
        protocol = self._stage.protocol
        del self._agents[key]
        if agent.is_away:
            return None
        self._log(agent, "max_step" if truncated else "done")
        ending = {"reward": fields["reward"], "done": True, "max_step_reached": truncated}
        if protocol.ends_with_next_decision:
            self._agents[key] = _Agent(agent.id, unsent_ending=ending)
            return None
        if protocol.is_legacy:
            fields["observations"] = agent.observations or fields["observations"]
        else:
            self._agents[key] = _Agent(agent.id)
        return Entry(fields | ending, agent, None)

    def _log(self, agent: _Agent, ending: str) -> None:
        self._stage.log.add(self.name, agent.total, agent.length, ending, agent.bad_actions)

    def _checked(
        self, agent: _Agent, action: Message, forbidden: list[bool] | None
    ) -> tuple[list[float], list[float]]:
        """Counts an action that is masked, out of range or not finite. What cannot be played becomes 0."""
        values, choices = split_action(action, self.spec)
        if len(values) != self.spec.continuous or len(choices) != len(self.spec.branches):
            raise PlayerError(
                f"The trainer sent the action {values + choices}, which does not fit {self.name}."
            )
        is_bad, offset = False, 0
        for index, value in enumerate(values):
            if not -1 <= value <= 1:
                is_bad, values[index] = True, (value > 1) - (value < -1)
        for index, size in enumerate(self.spec.branches):
            if not 0 <= choices[index] < size:
                is_bad, choices[index] = True, 0
            elif forbidden and forbidden[offset + int(choices[index])]:
                is_bad = True
            offset += size
        agent.bad_actions += is_bad
        return values, choices


def _group_fields(steps: Steps) -> list[dict[str, Any]]:
    if steps.group_id is None or steps.group_reward is None:
        return [{}] * len(steps.agent_id)
    pairs = zip(steps.group_id.tolist(), steps.group_reward.tolist())
    return [{"group_id": group, "group_reward": reward} for group, reward in pairs]


Request = dict[Behavior, list[Entry]]


class Scene:
    """Steps its environment once every agent has been asked. `name` replaces the behaviors' own."""

    def __init__(self, environment: Environment, name: str | None, stage: Stage) -> None:
        self.environment = environment
        self._period = stage.options.decision_period
        self._behaviors = {
            own: Behavior(_wire_name(own, name, stage.protocol), spec, stage)
            for own, spec in environment.specs.items()
        }
        self._reported: list[str] = []
        self._requests: deque[Request] = deque()
        self._statistics: tuple[Statistic, ...] = ()

    def reset(self) -> None:
        for behavior in self._behaviors.values():
            behavior.restart()
        self._load(self.environment.reset())

    def next_request(self) -> tuple[Request, tuple[Statistic, ...]]:
        while not self._requests:
            self.environment.send({name: self._behaviors[name].actions() for name in self._reported})
            self._load(self.environment.receive())
        statistics, self._statistics = self._statistics, ()
        return self._requests.popleft(), statistics

    def _load(self, report: Report) -> None:
        self._reported = list(report.steps)
        self._statistics += report.statistics
        requests: dict[int, Request] = {}
        for name, steps in report.steps.items():
            behavior = self._behaviors[name]
            entries = behavior.entries(steps)
            if self._period == 1 and entries:
                requests.setdefault(0, {})[behavior] = entries
                continue
            for entry in entries:
                turn = -1 if entry.row is None else entry.agent.id % self._period
                requests.setdefault(turn, {}).setdefault(behavior, []).append(entry)
        self._requests = deque(requests[turn] for turn in sorted(requests))


def _wire_name(own: str, name: str | None, protocol: Protocol) -> str:
    behavior, team = split_team(own)
    has_teams = protocol.number > (0, 13) or team != 0
    return f"{name or behavior}?team={team}" if has_teams else name or behavior
