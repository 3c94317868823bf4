"""The algorithms by their `trainer_type`. Each is a package here, whose `trainer.py` registers a class."""

import importlib
from collections.abc import Callable
from typing import TypeVar

from mlagents_tf.algorithms.trainer import Trainer

TrainerClass = TypeVar("TrainerClass", bound=type[Trainer])

_TRAINERS: dict[str, type[Trainer]] = {}


def register(trainer_type: str) -> Callable[[TrainerClass], TrainerClass]:
    def add(trainer: TrainerClass) -> TrainerClass:
        _TRAINERS[trainer_type] = trainer
        return trainer

    return add


def trainer_class(trainer_type: str) -> type[Trainer]:
    importlib.import_module(f"{__package__}.{trainer_type}.trainer")
    return _TRAINERS[trainer_type]
