"""What an optimizer gives the reward signals and the cloning that it builds."""

from mlagents_tf.algorithms.signals.demonstrations import DemonstrationLoader
from mlagents_tf.config.numerics import Numerics
from mlagents_tf.engine.adam import Adam
from mlagents_tf.engine.program import Engine
from mlagents_tf.families.catalog import family_of, torch_if
from mlagents_tf.inference.actor import Actor


class BuildContext:
    def __init__(self, actor: Actor, numerics: Numerics, sequence_length: int, engine: Engine) -> None:
        self.session, self.policy, self.spec = actor.session, actor.network, actor.spec
        self.behavior, self.family = actor.spec.behavior, family_of(actor.spec)
        self.numerics, self.sequence_length, self.engine = numerics, sequence_length, engine
        self.root = actor.session.parameters.root
        self.demonstrations = DemonstrationLoader(self.behavior, numerics)

    def adam(self, name: str, *prefixes: str) -> Adam:
        """For the weights whose paths start with one of `prefixes`."""
        parameters = self.session.parameters
        kind = torch_if(self.numerics.adam_epsilon_after_correction).adam
        return kind(parameters, name, parameters.weights(*prefixes))
