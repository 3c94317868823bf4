"""Which family of networks a behavior gets, once its scene and any weights to continue are known."""

from mlagents_tf.config.schema import BehaviorSettings, Config
from mlagents_tf.core.types import BehaviorSpec


def choose_settings(config: Config, name: str, spec: BehaviorSpec) -> BehaviorSettings:
    """Saved weights have the first say, so `use_family` must already have been called for them."""
    if spec.shapes("entities"):
        config.use_family(name, "torch", f"{name} has a buffer sensor")
    settings = config.section(name).settings
    has_goal = any(sensor.is_goal for sensor in spec.sensors)
    if settings and has_goal and settings.network_settings.goal_conditioning_type == "hyper":
        if settings.numerics == "corrected" and config.section(name).other_family:
            config.use_family(name, "torch", f"{name} has a goal sensor")
        elif settings.switches.family != "torch":
            config.suggest_torch(name, f"{name} has a goal sensor that is read as an ordinary one")
    return config.for_late_behavior(name)
