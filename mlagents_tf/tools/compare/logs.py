"""Read what one launch of a trainer logged: a TensorBoard event file, or the CSV of 0.13 to 0.18."""

import codecs
import csv
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import event_pb2

from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.compare.settings import flatten_settings, parse_settings_text

REWARD = "Environment/Cumulative Reward"
_RENAMED_TAGS = {"Info/cumulative_reward": REWARD}  # Its name before ML-Agents 0.6.
_HEADER = struct.Struct("<QI")  # A record's length, and the checksum of that length.
_CHECKSUM = struct.Struct("<I")
_FLOAT32 = 1  # DT_FLOAT in TensorFlow's DataType enum.
_COUNT = re.compile(r"\d{1,18}([.,]0{1,2}|([.,]\d+)?[eE]\+?\d{1,2})?")  # Not 10.000: ten, or ten thousand?


class Point(NamedTuple):
    step: float
    seconds: float
    """Since the launch; NaN in a CSV, which has no clock."""
    value: float


@dataclass
class Log:
    """One launch. A run that was resumed or started again has several."""

    path: Path
    started: float = math.nan
    scalars: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    section: dict[str, Any] = field(default_factory=dict)
    """The settings as they were recorded."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The same, under names that every release shares."""
    has_torch_writer: bool = False
    """PyTorch's TensorBoard writer recorded them."""
    counts_scene_steps: bool = False
    """Up to 0.13 a step was one exchange with the scene, however many agents acted in it."""
    diverged: bool = False
    """The last reward is not finite."""
    notes: list[str] = field(default_factory=list)

    @property
    def first_step(self) -> float:
        return min((point.step for points in self.scalars.values() for point in points), default=0.0)

    def add(self, tag: str, point: Point) -> None:
        if tag == REWARD:
            self.diverged = not math.isfinite(point.value)
        if math.isfinite(point.value):
            self.scalars[_RENAMED_TAGS.get(tag, tag)].append(point)
        elif tag == REWARD:
            self.note("rewards that are not finite are left out")

    def note(self, text: str) -> None:
        if f"{self.path}: {text}." not in self.notes:
            self.notes.append(f"{self.path}: {text}.")


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and not path.name.startswith(".")


def read_events(path: Path) -> Log:
    """Everything readable in an event file. A trainer that was killed leaves half a record at the end."""
    log = Log(path)
    for event in _events(log):
        if math.isnan(log.started):
            log.started = event.wall_time
        for value in event.summary.value:
            if value.tag.startswith("Hyperparameters") and value.tensor.string_val:
                cells = [cell.decode("utf-8", "replace") for cell in value.tensor.string_val]
                log.section, log.has_torch_writer = parse_settings_text(cells), "/" in value.tag
                log.settings = flatten_settings(log.section)
            elif (number := _scalar(value)) is not None:
                log.add(value.tag, Point(event.step, event.wall_time - log.started, number))
    log.counts_scene_steps = _paths_are_of_0_13(log.settings)
    return log


def _masked_checksum(data: bytes) -> int:
    checksum = google_crc32c.value(data)
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _events(log: Log) -> Iterator[Any]:
    size = log.path.stat().st_size
    with log.path.open("rb") as file:
        while header := file.read(_HEADER.size):
            length, checksum = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
            if checksum != _masked_checksum(header[:8]) or file.tell() + length + _CHECKSUM.size > size:
                log.note("the file is cut short or damaged, and is read up to that point")
                return
            record = file.read(length)
            try:
                if _CHECKSUM.unpack(file.read(_CHECKSUM.size))[0] != _masked_checksum(record):
                    raise DecodeError
                yield event_pb2.Event.FromString(record)
            except DecodeError:
                log.note("damaged records are left out")


def _scalar(value: Any) -> float | None:
    """TensorFlow 2 and TensorBoard's own tools store a scalar as a tensor without dimensions."""
    if value.HasField("simple_value"):
        return value.simple_value
    tensor = value.tensor
    if tensor.tensor_shape.dim:
        return None
    if tensor.dtype == _FLOAT32 and len(tensor.tensor_content) == 4:
        return struct.unpack("<f", tensor.tensor_content)[0]
    return next(iter(tensor.float_val or tensor.double_val), None)


def _paths_are_of_0_13(settings: dict[str, Any]) -> bool:
    """Up to 0.13, the run `ID` had the model path `models/ID-0/...` and the summary path `ID_BEHAVIOR`.

    A later release adds no `-0`, so a run id that happens to end in a number is the same in both paths.
    """
    folder = re.search(r"([^/\\]+-\d+)[/\\][^/\\]+$", str(settings.get("model_path", "")))
    return folder is not None and not str(settings.get("summary_path", "")).startswith(f"{folder[1]}_")


def read_csv(path: Path) -> Log:
    """A summary CSV, also after a spreadsheet has saved it with its own separator and decimal mark."""
    log = Log(path)
    content = path.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = re.split(r"\r*\n|\r", content.decode("utf-16" if wide else "utf-8-sig", "replace"))
    start, separator = _find_header(path, lines)
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        tags = [_tag(cell) for cell in next(rows)]
        for row in rows:
            place = f"{path}, line {start + rows.line_num}"
            if any(cell.strip() for cell in row[len(tags) :]):
                raise InputError(f"{place} has more values than the header has columns. Mend or remove it.")
            if len(row) < len(tags) and start + rows.line_num == len(lines) and any(row):
                log.note("the last row is cut short, and is left out")
            elif any(cell.strip() for cell in row):
                _add_row(log, dict(zip(tags, row)), place, decimal_comma=separator != ",")
    except csv.Error as error:
        raise InputError(f"{path}, line {start + rows.line_num} is not valid CSV: {error}.") from error
    # A CSV names no release, but only 0.13 wrote the extrinsic reward's column before the cumulative one.
    order = [tag for tag in tags if tag in ("Policy/Extrinsic Reward", REWARD)]
    log.counts_scene_steps = "Policy/Learning Rate" in tags[:3] and order[0] != REWARD
    return log


def _tag(cell: str) -> str:
    tag = " ".join(cell.split())
    return {"steps": "Steps", REWARD.lower(): REWARD}.get(tag.lower(), tag)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for number, line in enumerate(lines[:20]):
        for separator in ",;\t|":
            if {"Steps", REWARD} <= {_tag(cell.strip('" ')) for cell in line.split(separator)}:
                return number, separator
    raise InputError(f"{path} is not an ML-Agents summary: it needs the columns `Steps` and `{REWARD}`.")


def _add_row(log: Log, cells: dict[str, str], place: str, *, decimal_comma: bool) -> None:
    step = cells.pop("Steps", "").strip()
    if not _COUNT.fullmatch(step):
        raise InputError(f"{place}: `Steps` is {step!r}. Write a plain count, such as 10000.")
    for tag, cell in cells.items():
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        try:
            value = float(text.replace(",", ".") if decimal_comma else text)
        except ValueError:
            # No verdict rests on the other columns, which may be the user's own remarks.
            if tag == REWARD and text not in ("", "None"):
                raise InputError(f"{place}: `{tag}` is {cell!r}. Write a plain number, or nothing.") from None
        else:
            log.add(tag, Point(float(step.replace(",", ".")), math.nan, value))
