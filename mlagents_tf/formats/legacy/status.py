"""`run_logs/training_status.json`, where ML-Agents from 0.17 kept a run's lesson numbers."""

import json
from pathlib import Path

from mlagents_tf.core.errors import InputError

FILE_NAME = "training_status.json"


def read_lesson_numbers(logs: Path) -> dict[str, int]:
    """By parameter or, in 0.17, by behavior. Empty without the file. No TensorFlow release saved an Elo."""
    path = logs / FILE_NAME
    try:
        status = json.loads(path.read_bytes())
        numbers = {name: entry["lesson_num"] for name, entry in status.items() if "lesson_num" in entry}
        if any(type(number) is not int or number < 0 for number in numbers.values()):
            raise ValueError("a lesson_num is not a whole number")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"Cannot read the lesson numbers in {path}: {error}. Move it away, and choose one with --lesson."
        ) from error
    return numbers
