"""Read YAML and JSON as people and editors really save them, within fixed limits.

A document is a tree of dicts, lists, text and None. Numbers and booleans stay text until a field reads them.
"""

import codecs
import json
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from mlagents_tf.core.errors import ConfigError
from mlagents_tf.core.files import refuse_lfs_pointer

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_KEYS = 1000
"""In one block."""
MAX_VALUES = 100_000
"""Counted with every alias expanded, and with the defaults once for each section."""

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}"
    for name in ("str", "int", "float", "bool", "null", "map", "seq", "python/tuple")
}
_JSON_FIX = "Check its commas and quotes. JSON has no comments."
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, which is the limit."
_TOO_MANY = f"holds more than {MAX_VALUES:,} values, aliases and defaults expanded, which is the limit."

logger = logging.getLogger(__name__)


def read_document(path: Path) -> Any:
    text = _decode(_read_bytes(path), path)
    is_json = path.suffix.lower() == ".json"
    if is_json or text.lstrip().startswith("{"):
        try:
            return _parse_json(text, str(path))
        except json.JSONDecodeError as error:
            try:  # YAML's braces forgive trailing commas and bare keys.
                return parse_yaml(text.replace("\t", " "), str(path))
            except ConfigError:
                if not is_json:
                    raise
                raise ConfigError(
                    f"{path}: line {error.lineno} is not valid JSON: {error.msg}. {_JSON_FIX}"
                ) from None
    return parse_yaml(text, str(path))


def _read_bytes(path: Path) -> bytes:
    try:
        refuse_lfs_pointer(path)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path}: is larger than {MAX_BYTES:,} bytes, which is the limit for a config.")
    return content


def _encoding(content: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return encoding
    if content.count(0) > len(content) // 4:  # UTF-16 with no mark: every other byte of ASCII is zero.
        return "utf-16-be" if content[::2].count(0) > content[1::2].count(0) else "utf-16-le"
    return "utf-8"


def _decode(content: bytes, path: Path) -> str:
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8" or 0 in content:
            raise ConfigError(f"{path}: is not a text file, or is damaged. Save it as UTF-8.") from None
        logger.warning("%s: is not UTF-8, so it is read as Windows-1252. Check its names and paths.", path)
        text = content.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff").rstrip("\x1a"))
    # Text copied from a web page is often indented with no-break spaces.
    return re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda spaces: " " * len(spaces[0]), text)


def _parse_json(text: str, source: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                logger.warning("%s: %s is given twice. The last one counts.", source, key)
            result[key] = value
        return result

    try:
        document = json.loads(
            text, object_pairs_hook=mapping, parse_int=str, parse_float=str, parse_constant=str
        )
    except RecursionError:
        raise ConfigError(f"{source}: {_TOO_DEEP}") from None
    return bounded_copy(document, source)


def parse_yaml(text: str, source: str) -> Any:
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = _YamlReader(events, source).documents()
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{source}: {_syntax_problem(error, text)}") from None
    except (yaml.YAMLError, UnicodeError):
        raise ConfigError(f"{source}: holds characters that are not text. Save it as UTF-8.") from None
    if len(documents) > 1:
        raise ConfigError(f"{source}: holds {len(documents)} YAML documents. Remove the `---` between them.")
    return bounded_copy(documents[0], source) if documents else None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first.
        return f"line {number + 1} {_TOO_DEEP}"
    line = "".join(text.split("\n")[number : number + 1])
    fix = "Indent with spaces, not tabs." if "\t" in line else "Check its indentation, colons and quotes."
    return f"line {number + 1} ({line.strip()[:60]!r}) is not valid YAML: {error.problem}. {fix}"


def bounded_copy(document: Any, source: str) -> Any:
    """A copy with text keys that shares nothing. Stops as soon as it passes a limit."""
    count = 0

    def copy(node: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise ConfigError(f"{source}: {_TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY}")
        if isinstance(node, Mapping):
            if len(node) > MAX_KEYS:
                raise ConfigError(
                    f"{source}: has a block of more than {MAX_KEYS:,} keys, which is the limit."
                )
            return {str(key): copy(value, depth + 1) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [copy(item, depth + 1) for item in node]
        return str(node) if isinstance(node, Path) else node

    return copy(document, 0)


class _YamlReader:
    """Builds from the parser's events, since PyYAML's own builder hides duplicate keys and has no limits."""

    def __init__(self, events: Iterator[Any], source: str) -> None:
        self._events = events
        self._source = source
        self._anchors: dict[str, Any] = {}
        self._count = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = (self._node(next(self._events), 0) for _ in starts)
        return [document for document in documents if document is not None]

    def _refuse(self, event: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}: line {event.start_mark.line + 1} {problem}")

    def _spend(self, values: int) -> None:
        self._count += values
        if self._count > MAX_VALUES:
            raise ConfigError(f"{self._source}: {_TOO_MANY}")

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _node(self, event: Any, depth: int) -> Any:
        self._spend(1)
        if depth > MAX_DEPTH:
            raise self._refuse(event, _TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(
                    event, f"uses *{event.anchor}, but no finished &{event.anchor} is above it."
                )
            return self._anchors[event.anchor]
        if event.tag not in _PLAIN_TAGS:
            raise self._refuse(
                event, f"has the tag {event.tag}. Remove it: a config holds plain values only."
            )
        node: Any
        if isinstance(event, yaml.ScalarEvent):
            node = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            node = [self._node(child, depth + 1) for child in self._children()]
        else:
            node = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for event in self._children():
            key = self._node(event, depth)
            key = event.value if isinstance(event, yaml.ScalarEvent) else key
            if not isinstance(key, str):
                raise self._refuse(event, "has a key that is not a name.")
            value = self._node(next(self._events), depth)
            if key == "<<":
                merged.update(self._merged(event, value))
                continue
            if key in own:
                line = event.start_mark.line + 1
                logger.warning("%s: line %d gives %s again. The last one counts.", self._source, line, key)
            own[key] = value
        return merged | own

    def _merged(self, event: Any, value: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in reversed(value if isinstance(value, list) else [value]):
            if not isinstance(part, dict):
                raise self._refuse(event, "merges (<<) something that is not a block of keys.")
            self._spend(len(part))
            merged.update(part)
        return merged
