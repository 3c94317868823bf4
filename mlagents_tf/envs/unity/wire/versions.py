"""What differs between versions of the protocol."""

import re
from typing import NamedTuple

KNOWN = "API-13, API-14, 0.15.0 and 1.x"


class Protocol(NamedTuple):
    name: str
    number: tuple[int, int]
    """(major, minor). API-13 is (0, 13)."""

    @property
    def numbers_channels(self) -> bool:
        """Side channels are named by an int32, not by a UUID."""
        return self.number < (0, 15)

    @property
    def only_package(self) -> str | None:
        """API-13 and API-14 each belong to one release, which does not announce itself."""
        return f"0.{self.number[1]}" if self.number < (0, 15) else None

    @property
    def is_legacy(self) -> bool:
        """Finished agents get an action too, and side channels have their first payloads."""
        return self.number < (1, 0)

    @property
    def ends_with_next_decision(self) -> bool:
        """A `done` entry is also the first decision of the agent's next episode."""
        return self.number == (0, 13)

    @property
    def has_samplers(self) -> bool:
        """They came in the middle of 1.0.0, so only a later player is sure to know them."""
        return self.number >= (1, 1)

    @property
    def has_action_spec(self) -> bool:
        return self.number >= (1, 3)

    @property
    def has_groups(self) -> bool:
        return self.number >= (1, 5)


def parse_protocol(name: str) -> Protocol | None:
    """None for a version that we do not speak."""
    if name in ("API-13", "API-14"):
        return Protocol(name, (0, int(name[4:])))
    match = re.fullmatch(r"(0(?=\.15\.)|1)\.([0-9]{1,4})\.[0-9]{1,4}", name)
    return Protocol(name, (int(match[1]), int(match[2]))) if match else None


def is_channels_first(unity_package: str | None) -> bool:
    """Package 3.0 changed the layout of images, and kept the protocol's version."""
    return _release(unity_package) >= (3, 0, 0)


def misdeclares_image_order(unity_package: str | None) -> bool:
    """From 3.0.0-exp.1 to 4.0.0, an uncompressed image's shape is channels first, but its values are not."""
    return (3, 0, 0) <= _release(unity_package) <= (4, 0, 0)


def sends_channels_first(unity_package: str | None) -> bool:
    """Whether the values of an uncompressed image really come one channel after another."""
    return is_channels_first(unity_package) and not misdeclares_image_order(unity_package)


def _release(unity_package: str | None) -> tuple[int, ...]:
    """(major, minor, patch), without a suffix such as `-exp.1`. Zeros for what is missing."""
    match = re.match(r"([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:\.([0-9]{1,4}))?", unity_package or "")
    return tuple(map(int, match.groups("0"))) if match else (0, 0, 0)
