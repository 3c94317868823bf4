"""Which of the legacy trainer's defects a run keeps. Only this module knows the presets."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PRESETS = ("0.15", "0.23", "corrected")


def _mends(defect: str, meaning: str) -> Any:
    return dataclasses.field(default=False, metadata={"defect": defect, "meaning": meaning})


@dataclass(frozen=True)
class Numerics:
    """A switch per defect: False computes what ML-Agents 0.15.1 did, True what it should have."""

    release: str = "0.15"
    """Whose checkpoint layout and statistics to follow: "0.15" or "0.23"."""
    overlaps_updates: bool = False
    """The default of the setting `overlap_updates`."""
    signals_see_unclipped: bool = False
    """Continuous PPO's curiosity and GAIL read the sample, not the action sent. Only 0.23 did."""

    mask_critic_losses: bool = _mends("D1", "SAC's losses leave out padding and burn-in rows")
    rowwise_value_backup: bool = _mends("D2", "Continuous SAC pairs each Q with its own log-probability")
    copy_target_at_start: bool = _mends("D3", "SAC's target starts as a copy of the value network")
    store_input_memory: bool = _mends("D4", "A step stores the memory that went into it")
    pad_at_end: bool = _mends("D4", "Padding follows a trajectory's steps")
    keep_timeout_observation: bool = _mends(
        "D5", "At a time limit SAC bootstraps from the real next observation"
    )
    even_updates: bool = _mends("D6", "SAC's updates are spread evenly over the environment's steps")
    single_entropy_target: bool = _mends("D7", "The continuous entropy target is -A, not -A squared")
    summed_policy_entropy: bool = _mends("D8", "SAC's policy loss sums log-probabilities over actions")
    policy_uses_both_q: bool = _mends("D8", "SAC's policy follows the smaller of Q1 and Q2")
    intrinsic_ignores_done: bool = _mends("D9", "SAC bootstraps intrinsic rewards past an episode's end")
    truncate_whole_sequences: bool = _mends("D10", "A full replay buffer drops whole sequences")
    own_previous_action: bool = _mends(
        "D11", "Each agent reads its own previous action, not the first agent's"
    )
    fresh_target_normalizer: bool = _mends("D12", "SAC's target gets the normaliser after its update")
    normalize_real_advantages: bool = _mends("D13", "PPO leaves padding out of its advantage statistics")
    count_every_step: bool = _mends("D14", "The reported episode length counts every step")
    resume_from_config: bool = _mends("D15", "A legacy checkpoint resumes with the config's constant rates")
    store_critic_memory: bool = _mends("D17", "`initial_state` defaults to `all`, not `policy`")
    scheduled_epsilon_beta: bool = _mends("D18", "PPO's epsilon and beta follow their schedules")
    curiosity_keeps_burn_in: bool = _mends("D19", "PPO's `burn_in_ratio` also holds with curiosity")
    clean_demonstrations: bool = _mends("D20", "GAIL and cloning skip padding and terminal records")
    branchwise_cloning: bool = _mends("D20", "Discrete cloning minimises each branch's cross-entropy")
    align_demonstration_actions: bool = _mends(
        "D21", "GAIL and cloning pair an observation with the action that answered it, not the one before"
    )
    branch_q_history: bool = _mends("", "A recurrent continuous Q scores fresh actions on the real history")
    single_masking: bool = _mends("", "PPO does not mask its stored log-probabilities a second time")
    long_memory_start: bool = _mends("", "A new cell's weights keep what it sees for tens of steps")
    small_critic_start: bool = _mends("", "A new critic's estimates start near zero")
    full_logits_start: bool = _mends(
        "", "PPO's logits start at an ordinary scale, if the policy has a memory or only cameras"
    )
    unclipped_value_loss: bool = _mends("", "PPO's value estimates may move by more than epsilon in a round")
    clip_each_action: bool = _mends("", "PPO clips the ratio of each action and branch, not their product")
    gradient_through_burn_in: bool = _mends("", "Gradients flow back through the steps of `burn_in`")
    stable_normalizer: bool = _mends("", "The normaliser accumulates in float64 about the batch's mean")


CORRECTIONS = {field.name: field.metadata for field in dataclasses.fields(Numerics) if field.metadata}
"""Each switch's `defect` number (empty if it has none) and `meaning`."""


def resolve_numerics(preset: str, corrections: Mapping[str, bool]) -> Numerics:
    """One of `PRESETS`, with single switches of `CORRECTIONS` set on top."""
    switches: dict[str, Any] = {
        "0.15": {},
        "0.23": {"release": "0.23", "signals_see_unclipped": True, "scheduled_epsilon_beta": True},
        "corrected": {"release": "0.23", "overlaps_updates": True, **dict.fromkeys(CORRECTIONS, True)},
    }[preset]
    return Numerics(**{**switches, **corrections})
