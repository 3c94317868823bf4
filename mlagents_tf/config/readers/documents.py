"""Read YAML and JSON as people and editors really save them, within fixed limits.

A document is a tree of dicts, lists, text and None. Numbers and booleans stay text until a field reads them.
"""

import json
import logging
import re
from collections.abc import Mapping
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

# `surrogateescape` turns each byte that is not UTF-8 into U+DC00 plus that byte.
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{name}"
    for name in ("str", "int", "float", "bool", "null", "map", "seq", "python/tuple")
}
_NOT_TEXT = "is not a text file, or is damaged. Save it as UTF-8."
_JSON_FIX = "Check its commas and quotes. JSON has no comments."
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, which is the limit."
_TOO_MANY = f"holds more than {MAX_VALUES:,} values, aliases and defaults expanded, which is the limit."

logger = logging.getLogger(__name__)


def read_document(path: Path) -> Any:
    text = _read_text(path)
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


def _read_text(path: Path) -> str:
    try:
        refuse_lfs_pointer(path)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: is larger than {MAX_BYTES:,} bytes, which is the limit for a config.")
        decoded = content.decode(json.detect_encoding(content), "surrogateescape")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: {_NOT_TEXT}") from None
    text = decoded.translate(_WINDOWS_1252)  # What the official trainers read on most Windows machines.
    if text != decoded:
        logger.warning("%s: is not UTF-8, so it is read as Windows-1252. Check its names and paths.", path)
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
        loader = _Loader(text, source)
        documents = []
        while loader.check_data():
            if (document := loader.get_data()) is not None:
                documents.append(document)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{source}: {_syntax_problem(error, text)}") from None
    except (yaml.YAMLError, UnicodeError):
        raise ConfigError(f"{source}: {_NOT_TEXT}") from None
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


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """Keeps scalars as text, warns of duplicate keys, and stops at the limits.

    libyaml parses, since PyYAML's own parser refuses a tab after a colon. Its composer has no hook for
    limits, so PyYAML's is used.
    """

    def __init__(self, text: str, source: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self._source = source
        self._depth = self._values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        self._count(1)
        if self._depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again; PyYAML does not.
        elif event.anchor not in self.anchors or self.anchors[event.anchor].end_mark is None:
            raise self._error(event, f"uses *{event.anchor}, but no finished &{event.anchor} is above it.")
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if node.tag not in _PLAIN_TAGS:
            raise self._error(node, f"has the tag {node.tag}. Remove it: a config holds plain values only.")
        return node

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in _NULLS else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "has a key that is not a name.")
            value = self.construct_object(value_node)
            if key.value == "<<":
                for block in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(block, dict):
                        raise self._error(key, "merges (<<) something that is not a block of keys.")
                    self._count(len(block))
                    merged.update(block)
                continue
            if key.value in own:
                logger.warning("%s gives %s again. The last one counts.", self._line(key), key.value)
            own[key.value] = value
        return merged | own

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise ConfigError(f"{self._source}: {_TOO_MANY}")

    def _line(self, node: Any) -> str:
        return f"{self._source}: line {node.start_mark.line + 1}"

    def _error(self, node: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._line(node)} {problem}")
