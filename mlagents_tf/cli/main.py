"""Dispatch to a command, and turn errors into messages and exit statuses.

A command is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`. It imports
its work inside `run`, so that `--help` and config errors never wait for TensorFlow.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from mlagents_tf import __version__
from mlagents_tf.cli.process import tune_process
from mlagents_tf.core.errors import MlAgentsError, describe_error

COMMANDS = {
    "train": "Train against a Unity build, the editor, a built-in task or a Gymnasium environment",
    "config": "Print what a config of any era resolves to, upgrade it, or rebuild it from an old run",
    "inspect": "Describe a demonstration, checkpoint, run folder or model",
    "export": "Write a model for Unity from a run, a checkpoint or any ML-Agents model",
    "evaluate": "Play a checkpoint or a model and report its mean return",
    "replay": "Run a recorded case of an official trainer",
    "player": "Serve a built-in task or Gymnasium environment as a Unity build would",
    "sweep": "Train once per seed, with this trainer or an official one",
    "compare": "Judge a candidate's runs against a baseline's",
    "explain": "Find by experiment why two ways of training a config differ",
}

logger = logging.getLogger("mlagents_tf")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return prefix + super().format(record)


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up for each line, because the progress bar redirects it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk or a closed pipe must not keep a run from being saved.
            print(self.format(record), file=sys.stderr, flush=True)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mlagents-tf", description="A TensorFlow trainer for Unity ML-Agents: recurrent SAC and PPO."
    )
    parser.add_argument("--version", action="version", version=f"mlagents-tf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if argv and argv[0] == name:
            module = importlib.import_module(f"mlagents_tf.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--debug", action="store_true", help="show the traceback of an error")
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """TensorFlow for Windows advises `tf.compat.v1` even where that is what was used."""
    return "is deprecated. Please use tf.compat.v1." not in record.getMessage()


def _prepare_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected, Windows would write its old code page, in which most scripts' paths are lost.
            as_utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            # A name that the encoding lacks must not end a run.
            stream.reconfigure(encoding="utf-8" if as_utf8 else None, errors="backslashreplace")
    logging.getLogger("tensorflow").addFilter(_is_worth_showing)
    if not logger.handlers:
        handler = _StandardError()
        handler.setFormatter(_Formatter())
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_output()
    tune_process()
    arguments = argparse.Namespace(debug=False)
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        logger.error("Interrupted.")
        return 1
    except Exception as error:
        if arguments.debug:
            raise
        if isinstance(error, MlAgentsError | OSError):
            logger.error("%s", describe_error(error))
        else:
            logger.error(
                "Unexpected %s: %s\nRun again with --debug to see where.", type(error).__name__, error
            )
        return error.exit_status if isinstance(error, MlAgentsError) else 1
