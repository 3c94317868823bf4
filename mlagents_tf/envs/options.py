"""The options of a `task:` or `gym:` environment, from `NAME?key=value&...` and from `--key value`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from mlagents_tf.config.readers.validation import nearest
from mlagents_tf.core.errors import InputError


class Option(NamedTuple):
    """A number that the user can set."""

    default: float
    low: float
    high: float
    whole: bool = True

    def parse(self, key: str, text: str, where: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not self.low <= value <= self.high or (self.whole and not value.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            raise InputError(f"{where}: {key} is {text!r}. Use {kind} from {self.low:g} to {self.high:g}.")
        return value


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence or two that follow "unknown": the nearest choice, if one is near, and all of them."""
    names = sorted(choices)
    match = nearest(word, names)
    return (f"Did you mean {match}? " if match else "") + f"The choices are {', '.join(names)}."


def split_options(address: str, arguments: Sequence[str] = ()) -> tuple[str, dict[str, str]]:
    """`kind:NAME?key=value` is ("NAME", {"key": "value"}). `arguments` win over the address."""
    name, _, query = address.partition(":")[2].partition("?")
    options = {}
    for item in filter(None, query.split("&")):
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{address}: the option {item!r} has no value. Write {item}=VALUE.")
        options[key.strip()] = unquote(value.strip())
    return name.strip(), options | dict(_flags(address, arguments))


def _flags(address: str, arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    words = iter(arguments)
    for word in words:
        key, equals, attached = word.partition("=")
        value = attached if equals else next(words, None)
        if not key.startswith("--") or value is None:
            raise InputError(f"{address}: --env-args holds {word!r}. Write each option as --key value.")
        yield key[2:].replace("-", "_"), value


def take_agents(options: dict[str, str], default: int, where: str) -> int:
    """Remove the `agents` option from `options`, and return its value."""
    return int(Option(default, 1, 100_000).parse("agents", options.pop("agents", str(default)), where))
