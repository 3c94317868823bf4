"""The base of every trainer: from trajectories to the buffer."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from mlagents_tf.algorithms.optimizer import Optimizer
from mlagents_tf.algorithms.placement import choose_threads, wants_gpu, wants_onednn
from mlagents_tf.algorithms.signals.base import LearnedSignal
from mlagents_tf.algorithms.signals.rewards import Rewards
from mlagents_tf.algorithms.values import ValueEstimates
from mlagents_tf.algorithms.warmup import CriticWarmup
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, State
from mlagents_tf.data.agents import AgentTable
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.columns import Columns
from mlagents_tf.data.rollout import Rollout
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.program import Engine
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.families.catalog import torch_if
from mlagents_tf.families.corrections import initializers_for
from mlagents_tf.formats.checkpoint import checkpoint_tensors
from mlagents_tf.inference.actor import Actor

OwnOptimizer = TypeVar("OwnOptimizer", bound=Optimizer)


def policy_spec(behavior: BehaviorSpec, settings: BehaviorSettings, squashed: bool) -> PolicySpec:
    network, memory = settings.network_settings, settings.network_settings.memory
    return PolicySpec(
        behavior,
        settings.trainer_type,
        network.hidden_units,
        network.num_layers,
        network.normalize,
        network.vis_encode_type,
        memory.memory_size if memory else 0,
        memory.cell if memory else "lstm",
        squashed=squashed,
        family=settings.switches.family,
        goal_conditioning=network.goal_conditioning_type,
        squashes_mean=settings.switches.squash_deterministic_action,
    )


class Evaluation(NamedTuple):
    estimates: ValueEstimates
    rewards: Rewards
    statistics: Mapping[str, np.ndarray] = MappingProxyType({})
    """The algorithm's own, by tag: [J], with NaN where a trajectory has none."""


class Trainer(ABC, Generic[OwnOptimizer]):
    """One behavior's networks and buffer. The caller keeps `step`, which the schedules and cadence read."""

    optimizer_class: type[OwnOptimizer]
    is_on_policy: ClassVar[bool]
    """It learns only from the present policy's steps, so an earlier checkpoint's buffer is of no use."""
    squashes_actions: ClassVar[bool]
    threaded_work: ClassVar[float]
    """From this much `placement.work`, an update is quicker on several threads."""

    def __init__(
        self,
        behavior: BehaviorSpec,
        settings: BehaviorSettings,
        seed: int,
        engine: Engine = "compiled",
        allow_gpu: bool = True,
    ) -> None:
        self.behavior, self.settings, self.numerics = behavior, settings, settings.switches
        self.step = 0
        self.rng = generator(seed, "updates")
        spec = policy_spec(behavior, settings, self.squashes_actions)
        on_gpu = allow_gpu and wants_gpu(spec, settings)
        on_onednn = not on_gpu and wants_onednn(spec, settings)
        initializers = initializers_for(spec, self.numerics, self.is_on_policy)
        threads = choose_threads(spec, settings, self.threaded_work, on_onednn)
        self.session = GraphSession(seed, initializers, threads, on_gpu, on_onednn)
        self._count_type = np.int32 if self.numerics.release == "0.15" else np.int64
        distributions = torch_if(self.numerics.torch_distributions).distributions
        self.actor = Actor(self.session, spec, self._count_type, distributions)
        self.optimizer = self.optimizer_class(self.actor, settings, "feed" if on_onednn else engine)

        self._sequences = sequences = self.optimizer.sequences
        # A stored critic memory or a burn-in is only worth having if the sequence really starts from it.
        self._exact_memories = sequences.stores_critic_memory or sequences.burn_in > 0
        hyperparameters = settings.hyperparameters
        self._sequences_per_batch = max(hyperparameters.batch_size // sequences.length, 1)
        pad_at_end = self.numerics.pad_at_end or self._exact_memories
        self.buffer = Buffer(hyperparameters.buffer_size * 9 // 8, sequences.length, pad_at_end)
        carried = {"previous_row": np.array(NO_ROW)}
        if sequences.stores_critic_memory:
            carried["critic_memory"] = np.zeros(self.optimizer.m_size, np.float32)
        self._carried = AgentTable(carried)
        self._shared_memory: np.ndarray | None = None
        """[m]. The PyTorch build's one critic memory, which all agents' trajectories take in turn (T2)."""
        if sequences.stores_critic_memory and not self.numerics.own_critic_memory:
            self._shared_memory = np.zeros(self.optimizer.m_size, np.float32)
        self._has_compiled = self._has_observed = False

    @property
    def saves_replay_buffer(self) -> bool:
        """The config asks for the buffer with every checkpoint, in the official trainers' file too."""
        return False

    def checkpoint_tensors(self) -> Columns:
        step = np.array(self.step).astype(self._count_type)
        return checkpoint_tensors(self.actor.spec, self.session.read(), step, self.numerics.release)

    def _rollout_class(self) -> Callable[..., Rollout]:
        return Rollout

    def make_rollout(self) -> Rollout:
        return self._rollout_class()(
            self.behavior,
            self.settings.time_horizon,
            self.actor.spec.memory_size,
            self.numerics.store_input_memory or self._exact_memories,
            self.numerics.own_previous_action,
        )

    def observe_early(self, trajectories: Trajectories) -> None:
        """Update the normalisers now. The next `process` must be of these, and leaves that out."""
        self.optimizer.observe(trajectories)
        self._has_observed = True

    def process(self, trajectories: Trajectories) -> Evaluation:
        """Update the normalisers, evaluate values and rewards, and append to the buffer."""
        optimizer, carried, done = self.optimizer, self._carried, trajectories.done
        columns = {**trajectories.columns, "done": trajectories.at_last_rows(done)}
        trajectories = dataclasses.replace(trajectories, columns=columns)
        if not self._has_observed:
            optimizer.observe(trajectories)
        self._has_observed = False
        slots = carried.admit(trajectories.agent_ids)
        estimates = self._estimate(trajectories, slots)
        evaluation = Evaluation(estimates, optimizer.signals.evaluate(trajectories))

        memories = None
        if estimates.memories is not None and self._sequences.stores_critic_memory:
            memories = self._sequences.to_store(estimates.memories, trajectories.lengths)
        stored = self._to_store(trajectories, evaluation)
        last_rows = self.buffer.append(stored, carried.columns["previous_row"][slots], memories)
        carried.columns["previous_row"][slots] = last_rows
        carried.release(trajectories.agent_ids[done])
        if not self._has_compiled:
            self._compile_ahead()
        return evaluation

    def _estimate(self, trajectories: Trajectories, slots: np.ndarray) -> ValueEstimates:
        """From the critic's memory where the last trajectory left it, if that is kept."""
        ends, lengths = self._ends_for_good(trajectories), trajectories.lengths
        estimate = partial(
            self.optimizer.get_trajectory_value_estimates,
            trajectories.columns,
            trajectories.final,
            ends,
            lengths,
        )
        if not self._sequences.stores_critic_memory:
            return estimate()
        by_agent, clears = self._carried.columns["critic_memory"], self._clears_shared_memory(trajectories)
        shared = self._shared_memory
        estimates = estimate(by_agent[slots]) if shared is None else estimate(shared[None], clears)
        assert estimates.memories is not None
        by_agent[slots] = estimates.memories[np.cumsum(lengths + 1) - 1]
        if shared is not None:
            self._shared_memory = estimates.memories[-1] * ~clears[-1]
        return estimates

    def _clears_shared_memory(self, trajectories: Trajectories) -> np.ndarray:
        """[J]."""
        return self._ends_for_good(trajectories)

    def _compile_ahead(self) -> None:
        """Compile the update while more experience is collected. A NaN mask makes it change nothing."""
        optimizer, starts = (
            self.optimizer,
            self.buffer.sequence_starts(np.zeros(self._sequences_per_batch, int)),
        )
        batch = self.buffer.batch(starts, optimizer.program.placeholders, self._sequences.burn_in)
        batch["masks"][:] = np.nan
        batch["noise"] = np.zeros((len(batch["masks"]), self.behavior.continuous), np.float32)
        # A call that is bound later keeps its own copy of the update's graph, and checkpoints need this one.
        self.session.read()
        optimizer.program.compile_ahead(optimizer.construct_feed_dict(batch))
        self._has_compiled = True

    def _update_signal(self, signal: LearnedSignal, starts: np.ndarray) -> Columns:
        """On the sequences that begin at the buffer's rows `starts`."""
        batch = self.buffer.batch(starts, signal.program.placeholders)
        return signal.update(batch | signal.draw(len(batch["masks"]), self.rng))

    def close(self) -> None:
        self.optimizer.program.wait_for_compiler()
        self.session.close()

    def drop(self, players: Collection[int] | None = None) -> None:
        """Forget the unfinished episodes of these players, or of all."""
        self._carried.release(self._carried.ids(players))

    def keeps_policy(self, arrived: Sequence[Trajectories]) -> bool:
        """True only if, after `observe_early` of the first, `process` and `update` change no action."""
        return False

    def can_update_early(self, unfinished_steps: int) -> bool:
        """True only if `update` has work to do, and would change nothing but the variables and `state`."""
        return False

    @abstractmethod
    def update(self, unfinished_steps: int = 0) -> list[Columns]:
        """Call after every step of the environment. Runs the updates that are due; returns their statistics.

        Args:
            unfinished_steps: steps that agents have taken, but that are not yet in a trajectory.
        """

    @abstractmethod
    def _ends_for_good(self, trajectories: Trajectories) -> np.ndarray:
        """[J] where the bootstrap value is 0."""

    @abstractmethod
    def _to_store(self, trajectories: Trajectories, evaluation: Evaluation) -> Trajectories: ...

    def state(self) -> State:
        """All but the variables and the buffer."""
        cloning = self.optimizer.cloning
        return {
            "step": self.step,
            "rng": self.rng.bit_generator.state,
            "carried": self._carried.state(),
            "cloning_faded_out": bool(cloning and cloning.faded_out),
            "cloning_step": cloning.last_step if cloning else 0,
            "shared_memory": self._shared_memory,
            "critic_warmup": dataclasses.asdict(self.optimizer.critic_warmup),
        }

    def load_state(self, state: State) -> None:
        self.step = state["step"]
        self.rng.bit_generator.state = state["rng"]
        self._carried.load_state(state["carried"])
        self.optimizer.critic_warmup = CriticWarmup(**state.get("critic_warmup", {}))
        if self.optimizer.cloning:
            self.optimizer.cloning.faded_out = state["cloning_faded_out"]
            self.optimizer.cloning.last_step = state.get("cloning_step", 0)
        if self._shared_memory is not None and state.get("shared_memory") is not None:
            self._shared_memory = state["shared_memory"]

    def continue_from(self, step: int) -> None:
        """Take up a checkpoint of an official trainer, which holds no `state`."""
        self.step = step
