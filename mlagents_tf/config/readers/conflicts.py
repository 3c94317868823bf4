"""Warnings about settings that are valid one by one, but together do not train as their author meant."""

from mlagents_tf.config.behavior_settings import BehaviorSettings, PPOSettings, SACSettings
from mlagents_tf.config.readers.validation import Validator

_BATCH_SIZE = ("hyperparameters", "batch_size")


def warn_of_conflicts(settings: BehaviorSettings, validator: Validator) -> None:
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
