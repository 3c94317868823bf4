"""A behavior's settings and their defaults, under the key names of ML-Agents 1.1."""

import dataclasses
from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from mlagents_tf.config.fields import (
    DERIVED,
    FOREVER,
    WORD,
    Count,
    Fraction,
    Interval,
    NonNegative,
    Positive,
    Real,
    Size,
    Steps,
    fill,
    if_too_low,
    no_effect,
    settings,
    usually,
)
from mlagents_tf.config.numerics import Numerics, resolve_numerics

Schedule = Annotated[Literal["constant", "linear"], WORD]
Encoder = Annotated[Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"], WORD]


@settings
class PPOSettings:
    """The hyperparameters of PPO and MA-POCA."""

    batch_size: Size = if_too_low(1024, use=1)
    """Steps in each gradient update."""
    buffer_size: Size = if_too_low(10240, use=1)
    """Steps collected before each round of updates."""
    learning_rate: Real = usually(3e-4, 0)
    """Adam's step size at the start of the run."""
    learning_rate_schedule: Schedule = "linear"
    """`linear` falls to zero at `max_steps`."""
    beta: Real = 5e-3
    """The weight of the entropy bonus."""
    epsilon: Real = usually(0.2, 0)
    """How far an update may move the probability ratio from 1."""
    lambd: Real = usually(0.95, 0, 1)
    """The lambda of generalised advantage estimation."""
    num_epoch: Count = if_too_low(3, use=0)
    """Passes over the buffer in each round."""
    beta_schedule: Schedule = DERIVED
    """By default `learning_rate_schedule`. Under 0.15 numerics beta always decays."""
    epsilon_schedule: Schedule = DERIVED
    """By default `learning_rate_schedule`. Under 0.15 numerics epsilon always decays."""
    shared_critic: bool = False
    """PPO's value is a head on the policy's own body. Only for `ppo`, in the `torch` family."""

    def __post_init__(self) -> None:
        fill(self, beta_schedule=self.learning_rate_schedule, epsilon_schedule=self.learning_rate_schedule)


CADENCE_0_15 = ("train_interval", "num_update", "reward_signal_num_update")
CADENCE_0_16 = ("steps_per_update", "reward_signal_steps_per_update")


@settings
class SACSettings:
    """The hyperparameters of SAC. The keys of one cadence are all filled in, and the other's are empty."""

    batch_size: Size = if_too_low(128, use=1)
    """Steps in each gradient update."""
    buffer_size: Size = if_too_low(50000, use=1)
    """Steps that the replay buffer holds."""
    learning_rate: Real = usually(3e-4, 0)
    """Adam's step size at the start of the run."""
    learning_rate_schedule: Schedule = "constant"
    """`linear` falls to zero at `max_steps`."""
    buffer_init_steps: Count = if_too_low(0, use=0)
    """Steps collected before the first update."""
    tau: Real = usually(0.005, 0, 1)
    """How far the target network moves towards the value network in each update."""
    init_entcoef: NonNegative = 1.0
    """The entropy coefficient at the start of the run. With 0 there is never an entropy bonus."""
    save_replay_buffer: bool = False
    """Save the replay buffer with every checkpoint, and not only at exit."""
    steps_per_update: Positive | None = None
    """Agent steps for each update. By default 1, unless the cadence of 0.15 (`train_interval`) is in use."""
    reward_signal_steps_per_update: Positive | None = None
    """Agent steps for each update of curiosity, GAIL or RND. By default `steps_per_update`."""
    train_interval: Size | None = if_too_low(None, use=1)
    """The cadence of 0.15: update when the step count is a multiple of this. There, by default 1."""
    num_update: Count | None = if_too_low(None, use=0)
    """The cadence of 0.15: updates each time. There, by default 1."""
    reward_signal_num_update: Count | None = if_too_low(None, use=0)
    """The cadence of 0.15: updates of curiosity, GAIL or RND each time. There, by default `num_update`."""

    def __post_init__(self) -> None:
        unused: tuple[str, ...]
        if self.steps_per_update is None and any(getattr(self, key) is not None for key in CADENCE_0_15):
            fill(self, train_interval=1, num_update=1)
            fill(self, reward_signal_num_update=self.num_update)
            unused = CADENCE_0_16
        else:
            fill(self, steps_per_update=1.0)
            fill(self, reward_signal_steps_per_update=self.steps_per_update)
            unused = CADENCE_0_15
        for key in unused:
            object.__setattr__(self, key, None)


@settings
class MemorySettings:
    """The recurrent core of the policy and of each critic."""

    sequence_length: Size = 64
    """Steps that a gradient flows back through."""
    memory_size: Size = 128
    """Numbers carried from one step to the next, per agent. Even for an LSTM."""
    cell: Annotated[Literal["lstm", "gru"], WORD] = "lstm"
    """The kind of recurrent cell."""
    initial_state: Annotated[Literal["zero", "policy", "value", "all"], WORD] | None = None
    """Which networks start a training sequence from a stored memory. By default `policy`, `value` under
    `numerics: torch`, and `all` with the correction `store_critic_memory`."""
    critic_memory_size: Size | None = None
    """The width of each critic's memory, if not `memory_size`."""
    burn_in_ratio: Annotated[Fraction, Field(lt=1)] = 0.0
    """The share of each sequence, from its start, that is never trained on."""
    burn_in: Count = 0
    """Steps before a sequence that are run, with no loss of their own, to refresh its stored memory."""

    def __post_init__(self) -> None:
        for key in ("memory_size", "critic_memory_size"):
            size = getattr(self, key)
            if self.cell == "lstm" and size is not None and size % 2:
                raise ValueError(
                    f"{key} is {size}, but an LSTM splits it into two equal halves. "
                    f"Use {size + 1}, or the cell gru."
                )


@settings
class NetworkSettings:
    """The shape of a network."""

    normalize: bool = False
    """Scale vector observations by their running mean and variance."""
    hidden_units: Size = if_too_low(128, use=1)
    """The width of each hidden layer."""
    num_layers: Count = if_too_low(2, use=1)
    """Hidden layers. As in the TensorFlow trainers, 0 means 1."""
    vis_encode_type: Encoder = "simple"
    """The encoder of cameras and grids."""
    memory: MemorySettings | None = None
    """Makes the network recurrent."""
    goal_conditioning_type: Annotated[Literal["hyper", "none"], WORD] = "hyper"
    """With `hyper`, goal sensors generate the last hidden layer's weights, in the `torch` family."""
    deterministic: bool = False
    """Always take the most likely action."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "num_layers", max(self.num_layers, 1))


@settings
class RewardSignalSettings:
    """A stream of rewards. As `extrinsic`, the environment's own."""

    gamma: Real = usually(0.99, 0, 1)
    """The discount per step."""
    strength: Real = 1.0
    """What the reward is multiplied by."""


@settings
class LearnedSignalSettings(RewardSignalSettings):
    """A reward that a network of its own computes."""

    learning_rate: Real = usually(3e-4, 0)
    """Adam's step size for the signal's network."""
    encoding_size: Size = DERIVED
    """The width of the signal's network. By default 128 in the `torch` family. Else 64, or 128 for curiosity
    in a flat file."""
    network_settings: NetworkSettings = DERIVED
    """The signal's network. If given, its `hidden_units` takes the place of `encoding_size`."""

    def __post_init__(self) -> None:
        fill(self, network_settings=NetworkSettings(hidden_units=self.encoding_size or 64))
        object.__setattr__(self, "encoding_size", self.network_settings.hidden_units)


@settings
class CuriositySettings(LearnedSignalSettings):
    """A reward for what a forward model fails to predict (Pathak et al. 2017)."""


@settings
class RNDSettings(LearnedSignalSettings):
    """A reward for unfamiliar observations: random network distillation (Burda et al. 2018)."""

    learning_rate: Real = usually(1e-4, 0)
    """Adam's step size for the predictor."""


@settings
class GAILSettings(LearnedSignalSettings):
    """A reward for acting like a demonstration (Ho and Ermon 2016)."""

    demo_path: str
    """A `.demo` file or a folder of them, relative to the working folder or else to the config's."""
    use_actions: bool = False
    """The discriminator also sees actions."""
    use_vail: bool = False
    """Give the discriminator a variational bottleneck."""


@settings
class BehavioralCloningSettings:
    """Supervised updates of the policy towards a demonstration."""

    demo_path: str
    """A `.demo` file or a folder of them, relative to the working folder or else to the config's."""
    steps: Steps = if_too_low(0, use=0)
    """Steps over which cloning fades out. With 0 it never does."""
    strength: Real = usually(1.0, 0)
    """Cloning's learning rate, as a multiple of the trainer's."""
    samples_per_update: Count = if_too_low(0, use=0)
    """The most demonstration steps used in each epoch. With 0, all."""
    num_epoch: Size | None = if_too_low(None, use=None)
    """Passes in each round. By default 3."""
    batch_size: Size | None = if_too_low(None, use=None)
    """Steps in each update, if not the trainer's."""


@settings
class SelfPlaySettings:
    """Training against past copies of the policy."""

    save_steps: Interval = if_too_low(20000, use=1)
    """The learner's steps between snapshots."""
    team_change: Interval = if_too_low(DERIVED, use=1)
    """The learner's steps before another team learns. By default 5 times `save_steps`; 100,000 in a flat
    file."""
    swap_steps: Interval = if_too_low(2000, use=1)
    """Steps between changes of opponent. By default 20,000 in a flat file."""
    window: Size = 10
    """Snapshots kept."""
    play_against_latest_model_ratio: Real = usually(0.5, 0, 1)
    """The chance that an opponent is the current policy and not a snapshot."""
    initial_elo: Real = 1200.0
    """The rating at the start."""
    rules: Annotated[Literal["0.15", "0.16"], WORD] = "0.16"
    """Under `0.15` the first team always learns. That is the default in a flat file with no key of 0.16."""

    def __post_init__(self) -> None:
        fill(self, team_change=5 * self.save_steps)


TRAINERS: dict[str, type] = {"ppo": PPOSettings, "sac": SACSettings, "poca": PPOSettings}
SIGNALS: dict[str, type] = {
    "extrinsic": RewardSignalSettings,
    "curiosity": CuriositySettings,
    "gail": GAILSettings,
    "rnd": RNDSettings,
}
MONITORING_KEYS = ("eval_freq", "eval_episodes", "eval_deterministic", "keep_best", "target_reward")
"""They change nothing that is learned, and no official trainer has them."""


@settings
class BehaviorSettings:
    """How one behavior is trained."""

    trainer_type: Annotated[Literal["ppo", "sac", "poca"], WORD] = "ppo"
    """The algorithm."""
    hyperparameters: PPOSettings | SACSettings = DERIVED
    """Those of the `trainer_type`."""
    network_settings: NetworkSettings = field(default_factory=NetworkSettings)
    """The policy and its critics."""
    reward_signals: dict[str, RewardSignalSettings] = field(
        default_factory=lambda: {"extrinsic": RewardSignalSettings()}
    )
    """Any of `extrinsic`, `curiosity`, `gail` and `rnd`. By default `extrinsic` alone."""
    behavioral_cloning: BehavioralCloningSettings | None = None
    """Also learn by copying a demonstration."""
    self_play: SelfPlaySettings | None = None
    """Play against past copies of the policy."""
    init_path: str | None = None
    """A checkpoint, its folder or a model file, whose weights the run starts from."""
    critic_warmup_updates: Count | None = None
    """If those weights lack the critics: the updates that train only the critics, and as many more over which
    the policy's learning rate rises. By default 300, or 1,000 for SAC."""
    time_horizon: Interval = if_too_low(64, use=1)
    """The most steps of one agent that are collected before they go to the trainer."""
    max_steps: Interval = if_too_low(500000, use=1)
    """Agent steps to train for."""
    summary_freq: Interval = if_too_low(50000, use=1)
    """Steps between points in TensorBoard."""
    keep_checkpoints: Interval = if_too_low(5, use=FOREVER)
    """How many of the newest checkpoints are kept. With 0, all."""
    checkpoint_interval: Interval = 500000
    """Steps between checkpoints."""
    even_checkpoints: bool = False
    """Set `checkpoint_interval` to `max_steps` divided by `keep_checkpoints`."""
    eval_freq: Interval | None = None
    """Steps between [evaluations](commands.md#long-runs) in a second environment. By default there are
    none."""
    eval_episodes: Size = 10
    """Episodes in each evaluation."""
    eval_deterministic: bool = True
    """Evaluate with the likeliest actions."""
    keep_best: bool | None = None
    """Keep the checkpoint and model with the highest score in `BEHAVIOR/best`. By default on with
    evaluations."""
    target_reward: Real | None = None
    """End the run once the mean return of an evaluation, or without those of a summary, reaches this."""
    threaded: bool = no_effect(False)
    """See `overlap_updates`."""
    overlap_updates: bool | None = None
    """Update while the player simulates, which lets the policy lag by a step. By default on under
    corrected numerics, and off under legacy ones."""
    numerics: Annotated[Literal["0.15", "0.23", "torch", "corrected"], WORD] = "0.23"
    """Whose arithmetic to follow. Also `legacy`: `0.15` in a flat file, else `0.23`. By default
    `legacy`, or `torch` [for what needs it](torch.md#choosing)."""
    family: Annotated[Literal["tensorflow", "torch"], WORD] | None = None
    """Whose layout of networks. By default that of the `numerics`; for `corrected`, `tensorflow`, or `torch`
    [for what needs it](torch.md#choosing)."""
    corrections: dict[str, bool] = field(default_factory=dict)
    """Single switches to turn on or off on top of `numerics`, by name or by defect number."""

    @field_validator("hyperparameters", mode="plain")
    @classmethod
    def _already_validated(cls, value: Any, info: ValidationInfo) -> Any:
        """Left to itself, pydantic would take the first of the two classes that fits."""
        kind = TRAINERS[info.data.get("trainer_type", "ppo")]
        return value if isinstance(value, kind) else kind(**value)

    def __post_init__(self) -> None:
        fill(self, hyperparameters=TRAINERS[self.trainer_type]())
        if self.even_checkpoints and self.keep_checkpoints < FOREVER:
            object.__setattr__(self, "checkpoint_interval", max(self.max_steps // self.keep_checkpoints, 1))
        if not self.reward_signals:
            raise ValueError("reward_signals is empty, so there is nothing to learn. Add extrinsic.")
        if self.network_settings.memory is not None:
            self._complete_memory(self.network_settings.memory)

    def _complete_memory(self, memory: MemorySettings) -> None:
        if memory.initial_state is None:
            switches = self.switches
            usual: Literal["value", "policy"] = "value" if switches.family == "torch" else "policy"
            memory = dataclasses.replace(
                memory, initial_state="all" if switches.store_critic_memory else usual
            )
            network = dataclasses.replace(self.network_settings, memory=memory)
            object.__setattr__(self, "network_settings", network)

    @property
    def switches(self) -> Numerics:
        return resolve_numerics(self.numerics, self.corrections, self.family)

    @property
    def way_to_torch(self) -> str:
        """For messages: the change that gives these settings the PyTorch build's networks."""
        return (
            "Set `family: torch`" if self.numerics == "corrected" or self.family else "Set `numerics: torch`"
        )
