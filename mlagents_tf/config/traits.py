"""The traits of a behavior that decide which switches of `Numerics` can act on its learning.

A switch's `acts_on` lists the traits that it needs, with `|` between alternatives. No behavior has `never`.
"""

from collections.abc import Iterable, Iterator

from mlagents_tf.config.behavior_settings import BehaviorSettings, GAILSettings, PPOSettings
from mlagents_tf.config.numerics import SWITCHES, Numerics
from mlagents_tf.core.types import BehaviorSpec

ANY_ACTIONS = frozenset(("continuous", "discrete", "dimensions", "branches", "parts"))
"""Those of a scene that is not known."""


def action_traits(spec: BehaviorSpec) -> set[str]:
    traits = {
        "continuous": spec.continuous,
        "discrete": spec.branches,
        "dimensions": spec.continuous > 1,
        "branches": len(spec.branches) > 1,
        "parts": spec.continuous + len(spec.branches) > 1,
    }
    return {name for name, holds in traits.items() if holds}


def settings_traits(settings: BehaviorSettings) -> set[str]:
    memory, hyperparameters = settings.network_settings.memory, settings.hyperparameters
    ppo = hyperparameters if isinstance(hyperparameters, PPOSettings) else None
    learned, gail = settings.reward_signals.keys() - {"extrinsic"}, settings.reward_signals.get("gail")
    traits = {
        settings.trainer_type: True,
        "ppo": ppo,
        "constant_schedule": ppo and "constant" in (ppo.beta_schedule, ppo.epsilon_schedule),
        "shared_critic": ppo and ppo.shared_critic,
        "normalize": settings.network_settings.normalize,
        "memory": memory,
        "critic_memory": memory and memory.initial_state in ("value", "all"),
        "burn_in": memory and memory.burn_in,
        "burn_in_ratio": memory and memory.burn_in_ratio,
        "signal": learned,
        "signals": len(learned) > 1,
        "vail": isinstance(gail, GAILSettings) and gail.use_vail,
        "cloning": settings.behavioral_cloning,
    }
    return learned | {name for name, holds in traits.items() if holds}


def acting_switches(first: Numerics, second: Numerics, traits: Iterable[str]) -> Iterator[str]:
    """Those that differ between the two, and can change how a behavior with these traits learns."""
    present = set(traits)
    for name, about in SWITCHES.items():
        acts = any(set(needed.split()) <= present for needed in about["acts_on"].split("|"))
        if acts and getattr(first, name) != getattr(second, name):
            yield name
