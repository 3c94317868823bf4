"""A graph for SAC's networks outside any run, from the arguments of a script."""

from mlagents_tf.algorithms.trainer import policy_spec
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, PolicySpec
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.envs.checked import checked_spec
from mlagents_tf.families.corrections import initializers_for


def new_session(
    behavior: BehaviorSpec, settings: BehaviorSettings, seed: int
) -> tuple[GraphSession, PolicySpec]:
    behavior = checked_spec("behavior", behavior)
    arguments.instance("settings", settings, BehaviorSettings, "what a config's for_behavior(NAME) returns")
    if settings.trainer_type != "sac":
        raise InputError(f"`settings` have trainer_type {settings.trainer_type}. Set it to sac.")
    spec = policy_spec(behavior, settings, squashed=True)
    return GraphSession(arguments.whole("seed", seed), initializers_for(spec, settings.switches, False)), spec
