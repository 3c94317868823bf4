"""One behavior's settings before validation: in the `behaviors:` layout, with where each was written."""

import copy
from typing import Any, NamedTuple

from mlagents_tf.config.readers.validation import Keys, Validator

MEMORY = ("network_settings", "memory")


class Origin(NamedTuple):
    place: str
    """As the user spelled it, such as `trainer_config.yaml: default.memory_cell`."""
    shared: bool = False
    """Written for several behaviors at once, so it need not suit this one's trainer."""


class RawSettings:
    """Nested values, addressed by key path, with the validator that collects their problems."""

    def __init__(self, place: str, *, flat: bool) -> None:
        self.flat = flat
        self.values: dict[str, Any] = {}
        self.recurrent: Any = False
        """Kept apart from the memory's keys, which a flat file holds whether or not they are in use."""
        self.inherited: RawSettings | None = None
        """What `default_settings` gave it, before its own keys."""
        self.validator = Validator(lambda keys: self.origin(keys).place, strict=not flat)
        self._origins: dict[Keys, Origin] = {(): Origin(place)}

    def copy(self) -> "RawSettings":
        other = RawSettings("", flat=self.flat)
        other.values, other._origins = copy.deepcopy(self.values), dict(self._origins)
        other.recurrent, other.inherited = self.recurrent, self.inherited
        other.validator.problems += self.validator.problems
        other.validator.warnings += self.validator.warnings
        return other

    def is_flag(self, keys: Keys) -> bool:
        return self.origin(keys).place.startswith("--set")

    def origin(self, keys: Keys) -> Origin:
        if keys in self._origins:
            return self._origins[keys]
        if self.flat and keys in (("hyperparameters",), MEMORY[:1], MEMORY):  # It has no such blocks.
            return self._origins[()]
        parent = self.origin(keys[:-1])
        return parent._replace(place=f"{parent.place}.{keys[-1]}")

    def note_origin(self, keys: Keys, origin: Origin) -> None:
        self._origins[keys] = origin

    def get(self, keys: Keys) -> Any:
        node: Any = self.values
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def put(self, keys: Keys, value: Any, origin: Origin | None = None) -> None:
        """Replace whatever is at `keys`."""
        node = self.values
        for key in keys[:-1]:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        if isinstance(node.get(keys[-1]), dict):
            self._origins = {at: old for at, old in self._origins.items() if at[: len(keys)] != keys}
        node[keys[-1]] = copy.deepcopy(value)
        if origin:
            self.note_origin(keys, origin)

    def put_default(self, keys: Keys, value: Any) -> None:
        if self.get(keys) is None:
            self.put(keys, value)

    def merge(self, keys: Keys, value: Any, origin: Origin) -> None:
        """Like `put`, but blocks are joined key by key at every depth."""
        if not isinstance(value, dict):
            self.put(keys, value, origin)
            return
        if keys and not isinstance(self.get(keys), dict):
            self.put(keys, {})
        if keys:
            self.note_origin(keys, origin)
        for key, entry in value.items():
            self.merge((*keys, key), entry, origin._replace(place=f"{origin.place}.{key}"))
