"""What the training loop needs from a source of experience."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from mlagents_tf.core.types import Actions, BehaviorSpec, Sampler, State, Statistic, Steps


class Report(NamedTuple):
    """What happened in one step of the environment."""

    steps: dict[str, Steps]
    """By full behavior name (`Name?team=0`). Behaviors with no rows are left out."""
    statistics: tuple[Statistic, ...] = ()
    lost_players: tuple[int, ...] = ()
    """Players that died since the last report. Their agents' unfinished episodes will never end."""
    ends_step: bool = True
    """False while other groups of builds have yet to take their turn in this step of the scene."""


@dataclass(frozen=True)
class PlayerInfo:
    """What a Unity player announced. All defaults for any other environment."""

    protocol: str | None = None
    unity_package: str | None = None
    counts_scene_steps: bool = False
    """Up to ML-Agents 0.13, a step was one step of the whole scene, not of an agent."""
    misdeclares_image_order: bool = False
    """Its package sends uncompressed images channels last, under a shape that says channels first."""
    takes_turns: bool = False
    """A report holds one group of the builds, and the other groups simulate while it is answered."""


@runtime_checkable
class Environment(Protocol):
    """Call `reset`, then `send` and `receive` in turn. Between those two the simulation runs by itself.

    One of your own needs those three and `specs`. It may subclass this, but need not.

    Attributes:
        specs: a `BehaviorSpec` by full behavior name (`Name`, or `Name?team=1`). It holds every behavior
            reported so far, and more can appear at any time.
        player: known once the first `reset` has returned.
    """

    if TYPE_CHECKING:  # As real properties, they would keep a subclass from assigning them.

        @property
        def specs(self) -> Mapping[str, BehaviorSpec]: ...

        @property
        def player(self) -> PlayerInfo: ...

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Environment parameters, to apply with the next `reset` or `send`."""

    def reset(self) -> Report:
        """Restart every episode, without reporting their ends. Never call it between `send` and `receive`."""

    def send(self, actions: Mapping[str, Actions]) -> None:
        """Answer the last report. A behavior that is left out gets zeros."""

    def receive(self) -> Report:
        """Wait for the next report."""

    def close(self) -> None:
        """Safe to call twice, and after any error or KeyboardInterrupt."""


@runtime_checkable
class Resumable(Protocol):
    """An environment that can be saved after `receive` and continue bit for bit, in place of `reset`."""

    def state(self) -> State: ...

    def load_state(self, state: State) -> None: ...
