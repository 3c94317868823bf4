"""What is timed: the settings of Unity's examples, on built-in tasks."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

AGENTS = 12


class Workload(NamedTuple):
    task: str
    steps: int
    batch_size: int
    buffer_size: int
    hidden_units: int
    algorithm: dict[str, Any]
    """The hyperparameters that only PPO or only SAC has."""
    num_layers: int = 2
    normalize: bool = False
    sequence_length: int = 0
    """0 for no memory. Otherwise also the length of an episode, so that no sequence is padded."""
    time_horizon: int = 1000
    gamma: float = 0.99
    agents: int = AGENTS
    vis_encode_type: str = "simple"
    curiosity_width: int = 0
    """0 for no curiosity."""
    builds: int = 1
    frame_ms: float = 0
    """How long each frame of a build sleeps, as if it had a core of its own."""

    @property
    def trainer_type(self) -> str:
        return "sac" if "tau" in self.algorithm else "ppo"

    @property
    def task_arguments(self) -> list[str]:
        return [word for key, value in self._options.items() for word in (f"--{key}", str(value))]

    @property
    def player_arguments(self) -> list[str]:
        return ["--frame-ms", str(self.frame_ms)] if self.frame_ms else []

    @property
    def _options(self) -> dict[str, int]:
        options = {"delay": self.sequence_length - 1} if self.sequence_length else {}
        return options if self.agents == AGENTS else {**options, "agents": self.agents}

    @property
    def env(self) -> str:
        return f"task:{self.task}?{urlencode(self._options)}".rstrip("?")

    @property
    def behavior(self) -> str:
        return self.task.capitalize()

    @property
    def steps_per_update(self) -> float:
        return AGENTS if self.trainer_type == "sac" else self.batch_size / self.algorithm["num_epoch"]

    def config(self, summary_freq: int = 10_000) -> dict[str, Any]:
        """In the `behaviors:` form."""
        sizes = {"batch_size": self.batch_size, "buffer_size": self.buffer_size}
        network: dict[str, Any] = {
            "normalize": self.normalize,
            "hidden_units": self.hidden_units,
            "num_layers": self.num_layers,
            "vis_encode_type": self.vis_encode_type,
        }
        signals: dict[str, Any] = {"extrinsic": {"gamma": self.gamma, "strength": 1.0}}
        if self.curiosity_width:
            signals["curiosity"] = {"gamma": 0.99, "strength": 0.02, "encoding_size": self.curiosity_width}
        if self.sequence_length:
            network["memory"] = {"sequence_length": self.sequence_length, "memory_size": 128}
        settings = {
            "trainer_type": self.trainer_type,
            "hyperparameters": {**sizes, "learning_rate": 3e-4, **self.algorithm},
            "network_settings": network,
            "reward_signals": signals,
            "time_horizon": self.time_horizon,
            "max_steps": self.steps,
            "summary_freq": summary_freq,
        }
        return {"behaviors": {self.behavior: settings}}


def _ppo(beta: float, lambd: float) -> dict[str, Any]:
    return {"learning_rate_schedule": "linear", "beta": beta, "epsilon": 0.2, "lambd": lambd, "num_epoch": 3}


def _sac(init_entcoef: float) -> dict[str, Any]:
    cadence = {"buffer_init_steps": 0, "steps_per_update": AGENTS}
    return {"learning_rate_schedule": "constant", "tau": 0.005, "init_entcoef": init_entcoef, **cadence}


SMALL = {
    "ball-ppo": Workload("reach", 50_000, 64, 12_000, 128, _ppo(0.001, 0.99), normalize=True),
    "ball-sac": Workload("reach", 16_000, 64, 12_000, 64, _sac(0.5), normalize=True),
    "hallway-ppo": Workload(
        "recall", 12_000, 128, 1024, 128, _ppo(0.01, 0.95), sequence_length=64, time_horizon=64
    ),
    "hallway-sac": Workload("recall", 4000, 128, 50_000, 128, _sac(0.1), sequence_length=32, time_horizon=64),
    "grid-ppo": Workload(
        "look", 8000, 32, 256, 256, _ppo(0.005, 0.95), num_layers=1, time_horizon=5, gamma=0.9
    ),
}
LARGE = {
    "walker-ppo": Workload("wide", 86_000, 2048, 20_480, 512, _ppo(0.001, 0.99), 3, normalize=True),
    "walker-sac": Workload("wide", 6000, 1024, 200_000, 256, _sac(0.5), 3, normalize=True, time_horizon=100),
    "pyramids-ppo": Workload(
        "wide", 17_000, 128, 2048, 512, _ppo(0.001, 0.99), time_horizon=128, curiosity_width=256
    ),
    "visual-ppo": Workload("view", 11_000, 256, 2560, 128, _ppo(0.005, 0.95), time_horizon=64, gamma=0.9),
    "resnet-ppo": Workload(
        "view", 1700, 64, 256, 128, _ppo(0.005, 0.95), 1, time_horizon=64, gamma=0.9, vis_encode_type="resnet"
    ),
}
MANY_BUILDS = {"eight-builds": SMALL["ball-ppo"]._replace(builds=8, frame_ms=8)}
WORKLOADS = SMALL | LARGE | MANY_BUILDS
