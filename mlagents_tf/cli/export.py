"""`mlagents-tf export`: write an ONNX model for Unity."""

import argparse
import logging
from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.export.unity.packages import PACKAGES, find_package

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a run folder, checkpoint folder, checkpoint or frozen graph"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="F.onnx", help="the model to write")
    parser.add_argument(
        "--unity",
        metavar="VERSION",
        help="the version of com.unity.ml-agents, such as 1.0, 2.3 or 3.0 "
        "(default: the one that the run was trained with, or else 2.0 and later)",
    )
    parser.add_argument(
        "--sensors",
        metavar="105,3,84x84x3",
        help="the agent's sensors in order: each vector's size, each camera's HEIGHTxWIDTHxCHANNELS, "
        "each buffer sensor's ENTITIESxSIZE; a goal sensor as goal:SIZE",
    )
    parser.add_argument("--behavior", metavar="NAME", help="which behavior, if the run has several")
    parser.add_argument(
        "--deterministic", action="store_true", help="make the sampled outputs the deterministic ones"
    )


def run(arguments: argparse.Namespace) -> int:
    # Unity imports by the ending, and insisting on it keeps a slip from overwriting a checkpoint.
    if arguments.out.suffix.lower() != ".onnx" or arguments.out.is_dir():
        raise InputError(f"--out {arguments.out} must name a file that ends in .onnx.")
    if arguments.unity is not None:
        find_package(arguments.unity)

    from mlagents_tf.export.exporter import export_onnx
    from mlagents_tf.export.unity.checker import describe_model
    from mlagents_tf.formats.sources import load_policy

    policy = load_policy(arguments.path, behavior=arguments.behavior, sensors=arguments.sensors)
    model = export_onnx(policy, arguments.out, unity=arguments.unity, deterministic=arguments.deterministic)
    if arguments.deterministic and model.version == 2 and policy.spec.behavior.branches:
        logger.warning("Model version 2 gives log-probabilities, so Unity still samples discrete actions.")
    releases = ", ".join(PACKAGES[name].releases for name in describe_model(model)["runs_on"])
    print(
        f"Wrote {arguments.out}: step {policy.step}, model version {model.version}, for packages {releases}."
    )
    return 0
