"""Copies of a Gymnasium environment as the agents of one behavior."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import parse_env_id

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Actions, BehaviorSpec, Sampler, Steps
from mlagents_tf.envs.base import PlayerInfo, Report
from mlagents_tf.envs.gymnasium_spaces import Actuator, sensors
from mlagents_tf.envs.options import split_options, take_agents
from mlagents_tf.envs.rows import idle_actions, join_steps

logger = logging.getLogger(__name__)

_DEFAULT_AGENTS = 8


class GymEnvironment:
    """Steps and restarts each copy itself, so that an episode's last observation is the real one."""

    player = PlayerInfo()

    def __init__(self, copies: Sequence[gymnasium.Env], behavior: str, seed: int) -> None:
        for space in ("observation_space", "action_space"):
            if not hasattr(copies[0], space):
                raise InputError(f"{behavior}: the environment has no {space}. Set it in its __init__.")
        self._copies = list(copies)
        self._behavior, self._name = behavior, f"{behavior}?team=0"
        self._sensors = list(sensors(copies[0].observation_space, behavior))
        self._actuator = Actuator(copies[0].action_space, behavior)
        self._spec = BehaviorSpec(
            tuple(sensor.spec for sensor in self._sensors), self._actuator.continuous, self._actuator.branches
        )
        self.specs = {self._name: self._spec}
        self._rng = generator(seed, "gym")
        self._idle = self._actions = idle_actions(self._spec, len(copies))
        self._ignored: set[str] = set()

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        for key in sorted(parameters.keys() - self._ignored):
            logger.warning("A Gymnasium environment ignores the environment parameter %r.", key)
        self._ignored.update(parameters)

    def reset(self) -> Report:
        results = [copy.reset(seed=int(self._rng.integers(2**31))) for copy in self._copies]
        if not isinstance(results[0], tuple) or len(results[0]) != 2:
            raise InputError(f"{self._behavior}: reset must return (observation, info), as in Gymnasium.")
        observations = [observation for observation, _ in results]
        return Report({self._name: self._rows(range(len(observations)), observations)})

    def send(self, actions: Mapping[str, Actions]) -> None:
        self._actions = actions.get(self._name, self._idle)

    def receive(self) -> Report:
        results = [copy.step(act) for copy, act in zip(self._copies, self._actuator.convert(self._actions))]
        try:
            observations, rewards, terminated, truncated, _ = map(list, zip(*results))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self._behavior}: step must return (observation, reward, terminated, truncated, info), "
                "as in Gymnasium."
            ) from error
        agents = range(len(results))
        ended = [agent for agent in agents if terminated[agent] or truncated[agent]]
        # Read before the restart, since an environment may reuse its observation's array.
        last = self._rows(ended, [observations[agent] for agent in ended]) if ended else None
        for agent in ended:
            observations[agent] = self._copies[agent].reset()[0]
        running = self._rows(agents, observations)
        running.reward[:] = [np.asarray(reward).item() for reward in rewards]
        if last is None:
            return Report({self._name: running})
        last.reward[:] = running.reward[ended]
        last.terminated[:] = [bool(terminated[agent]) for agent in ended]
        last.truncated[:] = ~last.terminated
        running.reward[ended] = 0
        return Report({self._name: join_steps(last, running)})

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()

    def _rows(self, agents: Sequence[int], observations: Sequence[Any]) -> Steps:
        """Rows with no reward and no ending."""
        count = len(agents)
        return Steps(
            np.array(agents, np.int64),
            tuple(sensor.read(observations) for sensor in self._sensors),
            np.zeros(count, np.float32),
            np.zeros(count, bool),
            np.zeros(count, bool),
            np.ones((count, sum(self._spec.branches)), np.float32),
        )


def behavior_name(env: gymnasium.Env) -> str:
    """The id without its namespace or version; for an environment that has none, its class's name."""
    return env.spec.name if env.spec else type(env.unwrapped).__name__


def make_gym(
    address: str, *, seed: int = 0, copies: int = 1, arguments: Sequence[str] = ()
) -> GymEnvironment:
    """The environment `gym:[module:]ID?key=value&...`. Options other than ours go to `gymnasium.make`."""
    name, options = split_options(address, arguments)
    agents = take_agents(options, _DEFAULT_AGENTS, address) * copies
    behavior = options.pop("behavior", None)
    keywords = {key: _literal(text) for key, text in options.items()}
    if name.startswith("popgym-"):
        name = f"popgym:{name}"
    try:
        made = [gymnasium.make(name, **{"disable_env_checker": True, **keywords}) for _ in range(agents)]
    except ModuleNotFoundError as error:
        raise InputError(f"{address}: {error} Install the package that provides it with pip.") from error
    except (gymnasium.error.Error, TypeError, ValueError) as error:
        raise InputError(f"{address}: Gymnasium cannot make this environment. {error}") from error
    return GymEnvironment(made, behavior or parse_env_id(name.rpartition(":")[2])[1], seed)


def _literal(text: str) -> Any:
    """A number, truth value or list where the text spells one, in JSON or as Python prints it."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
