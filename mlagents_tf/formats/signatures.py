"""Tells a model file's format from its first bytes, without TensorFlow."""

import re
from pathlib import Path

from mlagents_tf.core.errors import InputError

MODEL_SUFFIXES = (".nn", ".bytes", ".pb", ".onnx", ".pt")
"""Only for finding the models in a folder."""
MAX_FILE_SIZE = 1 << 30

_SIGNATURES = {
    "nn": rb"[\x0f-\x1f]\0{7}",  # The format's number, in 64 bits.
    "onnx": rb"\x08",  # Protocol buffers start with their first field: here the IR version,
    "graph": rb"\n[\x80-\xff]{0,4}[\x01-\x7f]\n",  # and here a node, which starts with its name.
    "pt": rb"PK\x03\x04|\x80\x02",  # A zip, or a bare pickle from before PyTorch 1.6.
}


def format_of(path: Path) -> str | None:
    """One of "nn", "onnx", "graph" and "pt". None for any other file, and for a folder."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    if kind and path.stat().st_size > MAX_FILE_SIZE:
        raise InputError(f"{path} is larger than {MAX_FILE_SIZE >> 30} GiB, the limit for a model file.")
    return kind


def is_onnx(path: Path) -> bool:
    """By its content; or by its name if that tells nothing, so that it is refused as a damaged ONNX file."""
    kind = format_of(path)
    return kind == "onnx" or (kind is None and path.suffix.lower() == ".onnx" and not path.is_dir())
