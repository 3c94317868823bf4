"""Validate blocks of a file, and say what is wrong with them in the file's own spelling."""

import dataclasses
import difflib
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from mlagents_tf.config.fields import FOREVER
from mlagents_tf.core.errors import ConfigError

Keys = tuple[str, ...]
T = TypeVar("T")

_MOST_PROBLEMS_SHOWN = 40


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    match = nearest(word, known)
    return f"Did you mean {match}?" if match else f"The choices are {', '.join(known)}."


def field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def refusal(problems: Iterable[str]) -> ConfigError:
    lines = list(dict.fromkeys(problems))
    if len(lines) > _MOST_PROBLEMS_SHOWN:
        lines[_MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - _MOST_PROBLEMS_SHOWN} more."]
    return ConfigError("\n  ".join([f"{len(lines)} problems:", *lines]) if len(lines) > 1 else lines[0])


class Validator:
    """Builds settings from one part of a config, and collects its problems and warnings."""

    def __init__(self, spell: Callable[[Keys], str], *, strict: bool = True) -> None:
        """`spell` names a place as the user wrote it. Unless `strict`, an unknown key is only a warning."""
        self._spell = spell
        self._strict = strict
        self.problems: list[str] = []
        self.warnings: list[str] = []

    @classmethod
    def of_file(cls, source: str, *, strict: bool = True) -> "Validator":
        return cls(lambda keys: f"{source}: {'.'.join(keys)}" if keys else source, strict=strict)

    def problem(self, at: Keys, message: str) -> None:
        self.problems.append(f"{self._spell(at)}: {message}")

    def warn(self, at: Keys, message: str) -> None:
        self.warnings.append(f"{self._spell(at)}: {message}")

    def unknown(self, at: Keys, hint: str, *, strict: bool = True) -> None:
        """Pass `strict=False` for a block in which the official trainers ignore unknown keys."""
        if (strict and self._strict) or self._is_flag(at):
            self.problem(at, f"is not a setting. {hint}".strip())
        else:
            self.warn(at, f"is not a setting, and is ignored. {hint}".strip())

    def block(self, at: Keys, value: Any) -> dict[str, Any]:
        """A copy of `value`, which must be a mapping or empty."""
        if value is not None and not isinstance(value, dict):
            self.problem(at, f"should be a block of `key: value` lines, but is {reprlib.repr(value)}.")
        return dict(value) if isinstance(value, dict) else {}

    def known(self, at: Keys, value: Any, keys: list[str], *, strict: bool = True) -> dict[str, Any]:
        """The entries of a block that are among `keys` and not empty. Other keys are reported."""
        block = self.block(at, value)
        for key in block:
            if key not in keys:
                self.unknown((*at, key), suggestion(key, keys), strict=strict)
        return {key: entry for key, entry in block.items() if key in keys and entry is not None}

    def build(self, kind: type[T], at: Keys, value: Any, *, strict: bool = True) -> T | None:
        """A block's settings, or None with its problems noted. An empty key has its default."""
        block = self.known(at, value, field_names(kind), strict=strict)
        while True:
            try:
                built = kind(**block)
                break
            except pydantic.ValidationError as error:
                if not (replacements := self._replacements(kind, at, error)):
                    self._explain(at, error)
                    return None
                block |= replacements
        for field in dataclasses.fields(built):  # type: ignore[arg-type]
            is_left_empty = isinstance(value, dict) and value.get(field.name, "") is None
            if is_left_empty and field.default not in (None, (), dataclasses.MISSING):
                self.warn((*at, field.name), f"has no value, so it is {field.default}.")
            if field.metadata.get("no_effect") and getattr(built, field.name) != field.default:
                self.warn((*at, field.name), "has no effect in this trainer.")
            if "usual" in field.metadata:
                self._warn_if_unusual((*at, field.name), getattr(built, field.name), *field.metadata["usual"])
        return built

    def _warn_if_unusual(self, at: Keys, value: float, low: float, high: float) -> None:
        if not low <= value <= high:
            side = f"below {low}" if value < low else f"above {high}"
            self.warn(at, f"is {value}. A value {side} is probably a mistake, but is used as it is.")

    def _replacements(self, kind: type, at: Keys, error: pydantic.ValidationError) -> dict[str, Any]:
        """For each invalid value that the official trainers run with, the valid one that stands in for it."""
        fields = {field.name: field for field in dataclasses.fields(kind)}
        replacements = {}
        for detail in error.errors():
            if len(detail["loc"]) != 1:
                continue
            key, fault = str(detail["loc"][0]), detail["type"]
            if fault == "greater_than_equal" and "if_too_low" in fields[key].metadata:
                replacements[key] = fields[key].metadata["if_too_low"]
            elif fault == "fractional" and not self._is_flag((*at, key)):
                replacements[key] = detail["ctx"]["whole"]
            elif fault == "bool_parsing" and not self._is_flag((*at, key)):
                replacements[key] = bool(detail["input"])  # The official loaders take any other text as true.
            else:
                continue
            shown = {None: "left out", FOREVER: "unlimited"}.get(replacements[key], replacements[key])
            self.warn((*at, key), f"{_complaint(detail)}. It is read as {str(shown).lower()}.")
        return replacements

    def _is_flag(self, at: Keys) -> bool:
        """No old file depends on a flag, so a typo in one is always an error."""
        return self._spell(at).startswith("--set")

    def value(self, kind: Any, at: Keys, value: Any) -> Any:
        """One value of a kind in `fields.py`, or None with its problem noted."""
        try:
            return pydantic.TypeAdapter(kind).validate_python(value)
        except pydantic.ValidationError as error:
            self._explain(at, error)
            return None

    def _explain(self, at: Keys, error: pydantic.ValidationError) -> None:
        for detail in error.errors():
            place = (*at, *map(str, detail["loc"]))
            message = detail["msg"].removeprefix("Value error, ")
            if detail["type"].startswith("missing"):
                self.problem(place, "is missing. Add it.")
            elif message.endswith("."):  # A whole sentence of ours, about several keys.
                self.problem(place, message)
            else:
                self.problem(place, f"{_complaint(detail)}.")


def _complaint(detail: ErrorDetails) -> str:
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{reprlib.repr(detail['input'])} {_PLAIN_WORDS.get(detail['type'], message)}"


_PLAIN_WORDS = {
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "string_type": "should be text",
    "tuple_type": "should be a list, such as [a, b]",
    "too_long": "has too many values",
    "too_short": "has too few values",
}
