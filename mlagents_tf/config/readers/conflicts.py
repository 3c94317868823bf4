"""Settings that are valid one by one, but together cannot train, or not as their author meant."""

from mlagents_tf.config.behavior_settings import BehaviorSettings, PPOSettings, SACSettings
from mlagents_tf.config.readers.validation import Validator

_BATCH_SIZE = ("hyperparameters", "batch_size")
_ATTENTION_HEADS = 4


def check_conflicts(settings: BehaviorSettings, validator: Validator) -> None:
    hyperparameters, memory = settings.hyperparameters, settings.network_settings.memory
    length = memory.sequence_length if memory else 1
    if hyperparameters.batch_size < length:
        validator.warn(
            _BATCH_SIZE,
            f"is {hyperparameters.batch_size}, below sequence_length, "
            f"so each batch is one sequence of {length} steps.",
        )
    if isinstance(hyperparameters, PPOSettings):
        _check_ppo(hyperparameters, settings.max_steps, length, validator)
    else:
        _check_sac(hyperparameters, settings.max_steps, validator)
    if settings.trainer_type == "poca":
        _check_poca(settings, validator)
    elif isinstance(hyperparameters, PPOSettings) and hyperparameters.shared_critic:
        _check_shared_critic(settings, validator)


def _check_poca(settings: BehaviorSettings, validator: Validator) -> None:
    if settings.switches.family != "torch":
        validator.problem(
            ("trainer_type",), f"poca needs the PyTorch build's networks. {settings.way_to_torch}."
        )
    width = settings.network_settings.hidden_units
    if width % _ATTENTION_HEADS:
        validator.problem(
            ("network_settings", "hidden_units"),
            f"is {width}, but poca's critic splits it among {_ATTENTION_HEADS} attention heads. "
            f"Use a multiple of {_ATTENTION_HEADS}, such as {width + -width % _ATTENTION_HEADS}.",
        )


def _check_shared_critic(settings: BehaviorSettings, validator: Validator) -> None:
    memory = settings.network_settings.memory
    if settings.switches.family != "torch":
        validator.warn(
            ("hyperparameters", "shared_critic"),
            f"has no effect on the TensorFlow build's networks. {settings.way_to_torch}, for a new run.",
        )
    elif memory and memory.critic_memory_size not in (None, memory.memory_size):
        validator.warn(
            ("network_settings", "memory", "critic_memory_size"),
            "has no effect with shared_critic: the critic uses the policy's cell.",
        )


def _check_ppo(ppo: PPOSettings, max_steps: int, sequence_length: int, validator: Validator) -> None:
    # A round starts once the buffer passes buffer_size, uses whole batches only, and empties the buffer.
    if ppo.batch_size // sequence_length > ppo.buffer_size // sequence_length + 1:
        validator.warn(
            _BATCH_SIZE,
            f"is {ppo.batch_size:,}, but the buffer is emptied once it passes buffer_size, "
            f"{ppo.buffer_size:,}. PPO will never update, unless the trajectories that end in one step "
            "fill a batch. Raise buffer_size to a multiple of batch_size.",
        )
    if ppo.buffer_size >= max_steps:
        validator.warn(
            ("hyperparameters", "buffer_size"),
            f"is {ppo.buffer_size:,}, but max_steps is {max_steps:,}, so PPO may never update. "
            "Raise max_steps, or lower buffer_size.",
        )
    if ppo.num_epoch == 0:
        validator.warn(("hyperparameters", "num_epoch"), "is 0, so PPO will never update. Use 1 or more.")


def _check_sac(sac: SACSettings, max_steps: int, validator: Validator) -> None:
    for key in ("buffer_init_steps", "batch_size"):
        if (steps := getattr(sac, key)) > max_steps:
            validator.warn(
                ("hyperparameters", key),
                f"is {steps:,}, but max_steps is {max_steps:,}, so SAC may never update. "
                f"Raise max_steps, or lower {key}.",
            )
    if sac.batch_size > sac.buffer_size:
        validator.warn(
            _BATCH_SIZE,
            f"is {sac.batch_size:,}, above buffer_size, {sac.buffer_size:,}, so SAC may never update. "
            "Raise buffer_size.",
        )
    if sac.num_update == 0:
        validator.warn(("hyperparameters", "num_update"), "is 0, so SAC will never update. Use 1 or more.")
    if sac.init_entcoef == 0:
        validator.warn(("hyperparameters", "init_entcoef"), "is 0, so there is never an entropy bonus.")
