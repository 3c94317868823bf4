"""`mlagents-tf export`: write a model for Unity, or one for each model in a folder."""

import argparse
import json
import logging
from functools import partial
from pathlib import Path
from typing import Any

from mlagents_tf.core.errors import InputError
from mlagents_tf.export.unity.packages import PACKAGES, find_package, loads_only_nn

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="a run folder, a checkpoint, or a .onnx, .nn, .pt, .bytes or .pb file",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="OUT",
        help="the model to write, F.onnx or F.nn; or a folder, to convert every model under PATH",
    )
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
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    path, out, unity = arguments.path, arguments.out, arguments.unity
    # Unity imports by the ending, and insisting on it keeps a slip from overwriting a checkpoint.
    names_model = out.suffix.lower() in (".onnx", ".nn")
    is_one = names_model and not out.is_dir()
    if not is_one and (names_model or not path.is_dir() or out.is_file()):
        raise InputError(
            f"--out {out} must name a file that ends in .onnx or .nn, or a folder if PATH is one."
        )
    if unity is not None and (out.suffix.lower() == ".onnx" or not loads_only_nn(unity)):
        find_package(unity)
    if not is_one:
        return _export_all(arguments)
    written = _export(path, arguments.behavior, out, arguments)
    releases = ", ".join(PACKAGES[name].releases for name in written["runs_on"])
    older = "up to " if out.suffix.lower() == ".nn" and "0.15" in written["runs_on"] else ""
    line = f"Wrote {out}: step {written['step']}, model version {written['version']}"
    print(json.dumps(written) if arguments.json else f"{line}, for packages {older}{releases}.")
    return 0


def _export(path: Path, behavior: str | None, out: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    from mlagents_tf.export.nn.exporter import export_nn
    from mlagents_tf.export.onnx.exporter import export_onnx
    from mlagents_tf.export.unity.checker import describe_model, describe_nn
    from mlagents_tf.formats.sources import chosen_policy, load_policy

    if out.resolve() == chosen_policy(path, behavior).resolve():
        raise InputError(f"--out {out} would replace the file that it is made from. Give another name.")
    policy = load_policy(path, behavior=behavior, sensors=arguments.sensors)
    options = {"unity": arguments.unity, "deterministic": arguments.deterministic}
    if out.suffix.lower() == ".nn":
        model = describe_nn(export_nn(policy, out, **options))
    else:
        model = describe_model(export_onnx(policy, out, **options))
    if arguments.deterministic and model["version"] == 2 and policy.spec.behavior.branches:
        logger.warning("Model version 2 gives log-probabilities, so Unity still samples discrete actions.")
    return {"path": str(out), "step": policy.step, "version": model["version"], "runs_on": model["runs_on"]}


def _export_all(arguments: argparse.Namespace) -> int:
    """The exit status is 1 if any model was not converted."""
    folder, out = arguments.path, arguments.out
    if out.resolve() == folder.resolve():
        raise InputError(f"--out {out} is the folder to convert. Give another, so that no model is replaced.")
    if arguments.sensors or arguments.behavior:
        raise InputError("--sensors and --behavior are about one policy, so --out must end in .onnx or .nn.")

    from mlagents_tf.export.folders import as_table, export_folder

    suffix = ".nn" if loads_only_nn(arguments.unity) else ".onnx"
    outcomes = list(export_folder(folder, out, suffix, partial(_export, arguments=arguments)))
    if arguments.json:
        converted = {each.source: str(each.written) for each in outcomes if each.written}
        refused = {each.source: each.reason for each in outcomes if not each.written}
        print(json.dumps({"converted": converted, "refused": refused}))
    else:
        print(as_table(outcomes))
    return 0 if all(each.written for each in outcomes) else 1
