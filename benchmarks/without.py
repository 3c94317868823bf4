"""`python -m benchmarks.without PART[,PART] train ...` is `mlagents-tf train ...` with those parts off."""

import sys
from contextlib import ExitStack
from unittest import mock

from mlagents_tf.cli.main import main as run_command
from mlagents_tf.cli.process import tune_process


def main(parts: str, *argv: str) -> int:
    tune_process()
    with ExitStack() as patches:
        if "speculation" in parts:
            target = "mlagents_tf.run.speculation.Foresight._is_worthwhile"
            patches.enter_context(mock.patch(target, lambda self: False))
        if "poll" in parts:
            target = "mlagents_tf.envs.unity.transport.events.Events._poll"
            patches.enter_context(mock.patch(target, lambda self: []))
        if "server" in parts:
            from benchmarks.grpcio_server import GrpcioPort

            patches.enter_context(mock.patch("mlagents_tf.envs.unity.transport.workers.Port", GrpcioPort))
        return run_command(argv)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
