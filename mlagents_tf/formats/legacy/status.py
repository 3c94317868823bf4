"""`run_logs/training_status.json`, where ML-Agents from 0.17 keeps a run's lessons and Elo ratings."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlagents_tf.core.errors import InputError

FILE_NAME = "training_status.json"


def read_lesson_numbers(logs: Path) -> dict[str, int]:
    """By parameter or, in 0.17, by behavior. Empty without the file."""
    return _read(logs, "lesson_num", "a whole number", lambda value: type(value) is int and value >= 0)


def read_ratings(logs: Path) -> dict[str, float]:
    """By behavior. Only the PyTorch build saves them."""

    def is_number(value: Any) -> bool:
        return type(value) in (int, float) and abs(value) < sys.float_info.max

    return {name: float(value) for name, value in _read(logs, "elo", "a number", is_number).items()}


def _read(logs: Path, key: str, expected: str, is_valid: Callable[[Any], bool]) -> dict[str, Any]:
    path = logs / FILE_NAME
    try:
        status = json.loads(path.read_bytes())
        values = {name: entry[key] for name, entry in status.items() if key in entry}
        if not all(map(is_valid, values.values())):
            raise ValueError(f"a value of {key} is not {expected}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"Cannot read the lesson numbers and ratings in {path}: {error}. Move it away, and choose a "
            "lesson with --lesson."
        ) from error
    return values
