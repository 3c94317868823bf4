"""`python -m benchmarks.timed_updates train ...` is `mlagents-tf train ...`, and also times the updates.

It writes the median milliseconds of one update, not counting the drawing of its batch, to `RESULT_FILE`.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any
from unittest import mock

from mlagents_tf.cli.main import main as run_command
from mlagents_tf.cli.process import tune_process
from mlagents_tf.core.files import write_text

RESULT_FILE = Path("update-milliseconds.txt")


def main(argv: list[str]) -> int:
    tune_process()
    from mlagents_tf.algorithms.optimizer import Optimizer

    update_each = Optimizer.update_each
    milliseconds: list[float] = []

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        results = update_each(*arguments)
        milliseconds.extend([1000 * (time.perf_counter() - started) / len(results)] * len(results))
        return results

    with mock.patch.object(Optimizer, "update_each", timed):
        status = run_command(argv)
    if milliseconds:
        write_text(RESULT_FILE, f"{statistics.median(milliseconds)}\n")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
