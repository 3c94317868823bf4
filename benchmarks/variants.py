"""`python -m benchmarks.variants NAME train ...` is `mlagents-tf train ...` with one part changed.

`alternate-speculation` and `alternate-poll` switch that part on and off in blocks of steps, and write the
seconds of each pair of blocks to `PAIRS_FILE`. `no-poll` never polls, and `grpcio` also replaces our server.
"""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

from mlagents_tf.cli.main import main as run_command
from mlagents_tf.cli.process import tune_process
from mlagents_tf.core.files import write_text
from mlagents_tf.envs.unity.environment import UnityEnvironment
from mlagents_tf.envs.unity.transport.event_loop import EventLoop

PAIRS_FILE = Path("block-seconds.json")
BLOCK_STEPS = 50


def block_pairs(report_times: Sequence[float]) -> list[tuple[float, float]]:
    """(seconds on, seconds off) of neighbouring blocks. The very first block is on, and is not counted."""
    seconds = [end - start for start, end in pairwise(report_times[BLOCK_STEPS - 1 :: BLOCK_STEPS])]
    return list(zip(seconds[1::2], seconds[::2]))


def _alternate(owner: type, method: str, argv: Sequence[str]) -> int:
    """In every other block, the method is not called and gives False."""
    times: list[float] = []
    receive, part = UnityEnvironment.receive, getattr(owner, method)

    def timed_receive(env: UnityEnvironment) -> Any:
        report = receive(env)
        times.append(time.perf_counter())
        return report

    with (
        mock.patch.object(UnityEnvironment, "receive", timed_receive),
        mock.patch.object(owner, method, lambda self: len(times) // BLOCK_STEPS % 2 == 0 and part(self)),
    ):
        status = run_command(argv)
    write_text(PAIRS_FILE, json.dumps(block_pairs(times)))
    return status


def main(name: str, *argv: str) -> int:
    tune_process()
    if name == "alternate-speculation":
        from mlagents_tf.run.behaviors.speculation import SpeculativeUpdates

        return _alternate(SpeculativeUpdates, "_is_worthwhile", argv)
    if name == "alternate-poll":
        return _alternate(EventLoop, "_poll", argv)
    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(EventLoop, "_poll", lambda self: []))
        if name == "grpcio":
            from benchmarks.grpcio_server import GrpcioServer

            patches.enter_context(mock.patch("mlagents_tf.envs.unity.transport.workers.Server", GrpcioServer))
        return run_command(argv)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
