"""Does a recorded case's work with the classes that training uses."""

from contextlib import closing

import tensorflow as tf

from mlagents_tf.algorithms.registry import trainer_class
from mlagents_tf.core.errors import InputError
from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.program import Engine
from mlagents_tf.tools.parity.cases import Case
from mlagents_tf.tools.parity.legacy_replay import LegacyReplay
from mlagents_tf.tools.parity.torch_replay import TorchReplay


def replay(case: Case, engine: Engine) -> Columns:
    """The datasets of `expected.h5`, computed without reading it."""
    trainer = trainer_class(case.settings.trainer_type)(
        case.behavior, case.settings, 0, engine, allow_gpu=False
    )
    with closing(trainer):
        try:
            return (TorchReplay if case.is_torch else LegacyReplay)(case, trainer).run()
        except (LookupError, ValueError, tf.errors.InvalidArgumentError) as error:
            reason = str(getattr(error, "message", error)).strip().partition("\n")[0]
            raise InputError(
                f"{case.folder / 'inputs.h5'} lacks a dataset, or does not fit config.yaml and behavior.json "
                f"({reason}). Copy the case again."
            ) from error
