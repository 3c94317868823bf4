"""`mlagents-tf inspect`: describe a demonstration, checkpoint, run folder or model."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="a .demo or a folder of them, a run, a checkpoint, or a .onnx, .nn, .pt, .bytes or .pb file",
    )
    parser.add_argument("--behavior", metavar="NAME", help="only this behavior of a run")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.tools.inspection import as_lines, describe

    description = describe(arguments.path, arguments.behavior)
    print(json.dumps(description, indent=2) if arguments.json else "\n".join(as_lines(description)))
    return 0
