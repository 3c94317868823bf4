"""Which official trainer a run follows, and which of its defects it keeps. The presets are only here."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PRESETS = ("0.15", "0.23", "torch", "corrected")


def _mends(defect: str, meaning: str) -> Any:
    return dataclasses.field(default=False, metadata={"defect": defect, "meaning": meaning})


def _mends_torch(defect: str, meaning: str) -> Any:
    """The TensorFlow trainers lack this defect."""
    return dataclasses.field(default=True, metadata={"defect": defect, "meaning": meaning})


@dataclass(frozen=True)
class Numerics:
    """The defaults compute what ML-Agents 0.15.1 did. A defect's switch is True where it is mended."""

    release: str = "0.15"
    """Whose checkpoint layout and statistics to follow: "0.15", "0.23" or "1.1"."""
    family: str = "tensorflow"
    """Whose networks, initial weights, normaliser and Adam."""
    overlaps_updates: bool = False
    """The default of the setting `overlap_updates`."""
    signals_see_unclipped: bool = False
    """Continuous PPO's curiosity and GAIL read the sample, not the action sent. As from 0.23."""
    averages_action_ratios: bool = False
    """PPO's policy loss is the mean over an action's clipped parts, which shrinks its gradient."""
    sums_branch_losses: bool = False
    """SAC's policy loss is the sum over the discrete branches, not their mean."""
    gail_stops_at_done: bool = False
    """GAIL's return ends with the episode."""
    rewards_before_first_update: bool = False
    """GAIL and RND give their rewards from the start."""
    signals_normalize_batches: bool = False
    """GAIL's normaliser follows the expert's batches, and RND's every batch that it has been used on."""
    mixes_raw_observations: bool = False
    """GAIL's gradient penalty is taken between observations, not between their encodings."""
    signals_share_batch: bool = False
    """SAC updates all its reward signals on one batch."""
    coarse_critic_memory: bool = False
    """A row stores the critic's memory at its sequence's start. SAC's target starts one step on from that."""
    clones_as_torch: bool = False
    """Cloning compares the sample before it is scaled, averages the branches, and its rate lags by a call."""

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

    clip_around_old_value: bool = _mends_torch(
        "T1", "The value loss clips around the old value, not the return"
    )
    own_critic_memory: bool = _mends_torch(
        "T2", "Each agent carries its own critic memory between trajectories"
    )
    single_normalizer_update: bool = _mends_torch(
        "T3", "With `shared_critic`, the normaliser counts each trajectory once"
    )
    current_teammates: bool = _mends_torch(
        "T4", "An agent that dies sees its teammates' present step, and each reward once"
    )
    mask_q_and_value_losses: bool = _mends_torch("T5", "SAC's Q and value losses take the mask into account")
    consistent_hybrid_losses: bool = _mends_torch(
        "T6", "Hybrid SAC has the right sign of entropy, and counts Q once"
    )
    full_gradient_penalty: bool = _mends_torch(
        "T7", "GAIL's penalty covers all inputs, not the first sensor's alone"
    )
    resume_all_state: bool = _mends_torch(
        "T8", "A resume keeps SAC's entropy coefficient, and the signals' and cloning's Adams"
    )
    squash_deterministic_action: bool = _mends_torch(
        "T9", "SAC's exported deterministic action passes through tanh"
    )


CORRECTIONS = {field.name: field.metadata for field in dataclasses.fields(Numerics) if field.metadata}
"""Each switch's `defect` number (empty if it has none) and `meaning`."""


_TORCH_FAMILY = {
    "release": "1.1",
    "family": "torch",
    **dict.fromkeys(
        (
            "averages_action_ratios",
            "sums_branch_losses",
            "gail_stops_at_done",
            "rewards_before_first_update",
            "signals_normalize_batches",
            "mixes_raw_observations",
            "signals_share_batch",
        ),
        True,
    ),
}
_MENDED_BY_TORCH = (
    "mask_critic_losses",
    "rowwise_value_backup",
    "copy_target_at_start",
    "store_input_memory",
    "pad_at_end",
    "single_entropy_target",
    "summed_policy_entropy",
    "intrinsic_ignores_done",
    "own_previous_action",
    "fresh_target_normalizer",
    "scheduled_epsilon_beta",
    "curiosity_keeps_burn_in",
    "branchwise_cloning",
    "single_masking",
    "clip_each_action",
)
_PRESETS: dict[str, dict[str, Any]] = {
    "0.15": {},
    "0.23": {"release": "0.23", "signals_see_unclipped": True, "scheduled_epsilon_beta": True},
    "torch": {
        **_TORCH_FAMILY,
        **dict.fromkeys(("signals_see_unclipped", "coarse_critic_memory", "clones_as_torch"), True),
        **dict.fromkeys(_MENDED_BY_TORCH, True),
        **{name: False for name, about in CORRECTIONS.items() if about["defect"].startswith("T")},
    },
    "corrected": {"release": "0.23", "overlaps_updates": True, **dict.fromkeys(CORRECTIONS, True)},
}


def resolve_numerics(preset: str, corrections: Mapping[str, bool], family: str | None = None) -> Numerics:
    """One of `PRESETS`, with single switches of `CORRECTIONS` set on top. `corrected` takes either family."""
    networks = _TORCH_FAMILY if preset == "corrected" and family == "torch" else {}
    return Numerics(**{**_PRESETS[preset], **networks, **corrections})
