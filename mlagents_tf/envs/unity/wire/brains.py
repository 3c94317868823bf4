"""A behavior's actions, as the protocol describes them."""

from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.envs.unity.wire.messages import CONTINUOUS, DISCRETE, Brain, Message

MAX_ACTION_VALUES = 2**20
"""Continuous actions and discrete choices together."""


def read_actions(brain: Message) -> tuple[int, tuple[int, ...]]:
    """The number of continuous actions, and the branch sizes. Raises ValueError if they make no sense."""
    if brain.action_spec.continuous or brain.action_spec.discrete:
        continuous, branches = brain.action_spec.continuous, tuple(brain.action_spec.branches)
    elif brain.action_space == CONTINUOUS:
        continuous, branches = next(iter(brain.action_size), 0), ()
    else:
        continuous, branches = 0, tuple(brain.action_size)
    if continuous < 0 or min(branches, default=1) < 1 or continuous + sum(branches) > MAX_ACTION_VALUES:
        raise ValueError(
            f"it has {describe_actions(continuous, branches)}, but each branch needs a choice, "
            f"and the limit is {MAX_ACTION_VALUES:,} actions and choices"
        )
    return continuous, branches


def write_brain(name: str, spec: BehaviorSpec, *, action_spec: bool) -> Message:
    """`action_spec` adds the field of protocol 1.3, without which hybrid actions cannot be described."""
    brain = Brain(name=name)
    if not (spec.continuous and spec.branches):
        brain.action_space = CONTINUOUS if spec.continuous else DISCRETE
        brain.action_size.extend(spec.branches or [spec.continuous])
    if action_spec:
        brain.action_spec.continuous, brain.action_spec.discrete = spec.continuous, len(spec.branches)
        brain.action_spec.branches.extend(spec.branches)
    return brain


def describe_actions(continuous: int, branches: tuple[int, ...]) -> str:
    return f"{continuous} continuous actions and branches {list(branches)}"


def split_action(action: Message, spec: BehaviorSpec) -> tuple[list[float], list[float]]:
    """The continuous values and discrete choices of an Action of any era. Lengths are not checked."""
    continuous, discrete = action.continuous[:], action.discrete[:]
    if continuous or discrete:
        return continuous, discrete
    joined = action.joined[:]
    return joined[: spec.continuous], joined[spec.continuous :]
