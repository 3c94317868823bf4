"""Which official trainer a run follows, and which of its defects it keeps. The presets are only here."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PRESETS = ("0.15", "0.23", "torch", "corrected")


def _switch(default: bool, defect: str, acts_on: str, meaning: str, is_correction: bool = True) -> Any:
    about = {"defect": defect, "acts_on": acts_on, "meaning": meaning, "is_correction": is_correction}
    return dataclasses.field(default=default, metadata=about)


def _mends(defect: str, acts_on: str, meaning: str) -> Any:
    return _switch(False, defect, acts_on, meaning)


def _mends_torch(defect: str, acts_on: str, meaning: str) -> Any:
    """The TensorFlow trainers lack this defect."""
    return _switch(True, defect, acts_on, meaning)


def _differs(acts_on: str, meaning: str) -> Any:
    """What a later release does otherwise, and neither way is a defect."""
    return _switch(False, "", acts_on, meaning, is_correction=False)


@dataclass(frozen=True)
class Numerics:
    """The defaults compute what ML-Agents 0.15.1 did. A defect's switch is True where it is mended."""

    release: str = "0.15"
    """Whose checkpoint layout and statistics to follow: "0.15", "0.23" or "1.1"."""
    family: str = "tensorflow"
    """Whose layout of networks."""
    overlaps_updates: bool = False
    """The default of the setting `overlap_updates`."""

    mask_critic_losses: bool = _mends("D1", "sac memory", "SAC's losses leave out padding and burn-in rows")
    rowwise_value_backup: bool = _mends(
        "D2", "sac continuous", "Continuous SAC pairs each Q with its own log-probability"
    )
    copy_target_at_start: bool = _mends("D3", "sac", "SAC's target starts as a copy of the value network")
    store_input_memory: bool = _mends("D4", "memory", "A step stores the memory that went into it")
    pad_at_end: bool = _mends("D4", "memory", "Padding follows a trajectory's steps")
    keep_timeout_observation: bool = _mends(
        "D5", "sac", "At a time limit SAC bootstraps from the real next observation"
    )
    even_updates: bool = _mends("D6", "sac", "SAC's updates are spread evenly over the environment's steps")
    single_entropy_target: bool = _mends(
        "D7", "sac dimensions", "The continuous entropy target is -A, not -A squared"
    )
    summed_policy_entropy: bool = _mends(
        "D8", "sac dimensions", "SAC's policy loss sums log-probabilities over actions"
    )
    policy_uses_both_q: bool = _mends("D8", "sac", "SAC's policy follows the smaller of Q1 and Q2")
    intrinsic_ignores_done: bool = _mends(
        "D9", "sac signal", "SAC bootstraps intrinsic rewards past an episode's end"
    )
    truncate_whole_sequences: bool = _mends("D10", "sac memory", "A full replay buffer drops whole sequences")
    own_previous_action: bool = _mends(
        "D11", "memory discrete", "Each agent reads its own previous action, not the first agent's"
    )
    fresh_target_normalizer: bool = _mends(
        "D12", "sac normalize", "SAC's target gets the normaliser after its update"
    )
    normalize_real_advantages: bool = _mends(
        "D13", "ppo memory", "PPO leaves padding out of its advantage statistics"
    )
    count_every_step: bool = _mends("D14", "never", "The reported episode length counts every step")
    resume_from_config: bool = _mends(
        "D15", "never", "A legacy checkpoint resumes with the config's constant rates"
    )
    store_critic_memory: bool = _mends("D17", "never", "`initial_state` defaults to `all`, not `policy`")
    scheduled_epsilon_beta: bool = _mends(
        "D18", "ppo constant_schedule", "PPO's epsilon and beta follow their schedules"
    )
    curiosity_keeps_burn_in: bool = _mends(
        "D19", "ppo curiosity burn_in_ratio", "PPO's `burn_in_ratio` also holds with curiosity"
    )
    clean_demonstrations: bool = _mends(
        "D20", "gail|cloning|rnd memory", "GAIL and cloning skip padding and terminal records"
    )
    branchwise_cloning: bool = _mends(
        "D20", "cloning discrete", "Discrete cloning minimises each branch's cross-entropy"
    )
    align_demonstration_actions: bool = _mends(
        "D21",
        "gail|cloning",
        "GAIL and cloning pair an observation with the action that answered it, not the one before",
    )
    branch_q_history: bool = _mends(
        "", "sac memory continuous", "A recurrent continuous Q scores fresh actions on the real history"
    )
    single_masking: bool = _mends(
        "", "ppo discrete", "PPO does not mask its stored log-probabilities a second time"
    )
    long_memory_start: bool = _mends("", "memory", "A new cell's weights keep what it sees for tens of steps")
    small_critic_start: bool = _mends("", "", "A new critic's estimates start near zero")
    full_logits_start: bool = _mends(
        "",
        "ppo discrete",
        "PPO's logits start at an ordinary scale, if the policy has a memory or only cameras",
    )
    unclipped_value_loss: bool = _mends(
        "", "ppo", "PPO's value estimates may move by more than epsilon in a round"
    )
    clip_each_action: bool = _mends(
        "", "ppo parts", "PPO clips the ratio of each action and branch, not their product"
    )
    gradient_through_burn_in: bool = _mends(
        "", "burn_in", "Gradients flow back through the steps of `burn_in`"
    )
    stable_normalizer: bool = _mends(
        "", "normalize", "The normaliser accumulates in float64 about the batch's mean"
    )

    clip_around_old_value: bool = _mends_torch(
        "T1", "ppo", "The value loss clips around the old value, not the return"
    )
    own_critic_memory: bool = _mends_torch(
        "T2", "critic_memory", "Each agent carries its own critic memory between trajectories"
    )
    single_normalizer_update: bool = _mends_torch(
        "T3", "shared_critic normalize", "With `shared_critic`, the normaliser counts each trajectory once"
    )
    current_teammates: bool = _mends_torch(
        "T4", "poca", "An agent that dies sees its teammates' present step, and each reward once"
    )
    mask_q_and_value_losses: bool = _mends_torch(
        "T5", "sac memory", "SAC's Q and value losses take the mask into account"
    )
    consistent_hybrid_losses: bool = _mends_torch(
        "T6", "sac continuous discrete", "Hybrid SAC has the right sign of entropy, and counts Q once"
    )
    full_gradient_penalty: bool = _mends_torch(
        "T7", "gail", "GAIL's penalty covers all inputs, not the first sensor's alone"
    )
    resume_all_state: bool = _mends_torch(
        "T8", "never", "A resume keeps SAC's entropy coefficient, and the signals' and cloning's Adams"
    )
    squash_deterministic_action: bool = _mends_torch(
        "T9", "never", "SAC's exported deterministic action passes through tanh"
    )

    torch_initial_weights: bool = _differs("", "Dense layers start from the PyTorch build's distributions")
    torch_cell_start: bool = _differs(
        "memory", "A cell starts with each gate's own scale, and a forget bias of 2"
    )
    normalizer_starts_from_data: bool = _differs(
        "normalize", "The normaliser starts from the first trajectory's mean and variance"
    )
    normalizer_counts_from_one: bool = _differs(
        "normalize", "The normaliser counts its initial zeros as one observation"
    )
    adam_epsilon_after_correction: bool = _differs("", "Adam adds its epsilon after the bias correction")
    torch_distributions: bool = _differs(
        "", "Masks apply to the logits, and PPO's log deviation is not clipped"
    )
    averages_action_ratios: bool = _differs(
        "ppo parts", "PPO's policy loss is the mean over an action's clipped parts, not their sum"
    )
    sums_branch_losses: bool = _differs(
        "sac branches", "SAC's policy loss is the sum over the discrete branches, not their mean"
    )
    coarse_critic_memory: bool = _differs(
        "critic_memory", "A step stores the critic's memory at its sequence's start"
    )
    signals_see_unclipped: bool = _differs(
        "ppo continuous curiosity|ppo continuous gail",
        "PPO's curiosity and GAIL read the sample, not the action sent",
    )
    signals_share_batch: bool = _differs("sac signals", "SAC updates all its reward signals on one batch")
    signals_normalize_batches: bool = _differs(
        "gail|rnd", "The normalisers of GAIL and RND follow the batches that they are used on"
    )
    rewards_before_first_update: bool = _differs("gail|rnd", "GAIL and RND give their rewards from the start")
    gail_stops_at_done: bool = _differs("gail", "GAIL's return ends with the episode")
    mixes_raw_observations: bool = _differs(
        "gail", "GAIL's gradient penalty is taken between observations, not their encodings"
    )
    unpadded_demonstrations: bool = _differs(
        "gail memory", "GAIL's demonstrations are not padded to whole sequences"
    )
    vail_beta_from_zero: bool = _differs("vail", "VAIL's beta starts at 0, and moves before each step")
    clones_as_torch: bool = _differs(
        "cloning", "Cloning compares the unscaled sample, averages the branches, and its rate lags by a call"
    )


SWITCHES = {field.name: field.metadata for field in dataclasses.fields(Numerics) if field.metadata}
"""Each one's `defect` number (empty if it has none), `meaning`, and what it `acts_on`: see `traits.py`."""
CORRECTIONS = {name: about for name, about in SWITCHES.items() if about["is_correction"]}

_OF_TORCH_FAMILY = (
    "torch_initial_weights",
    "torch_cell_start",
    "normalizer_counts_from_one",
    "adam_epsilon_after_correction",
    "torch_distributions",
    "averages_action_ratios",
    "sums_branch_losses",
    "signals_share_batch",
    "signals_normalize_batches",
    "rewards_before_first_update",
    "gail_stops_at_done",
    "mixes_raw_observations",
    "unpadded_demonstrations",
    "vail_beta_from_zero",
)
_TORCH_FAMILY = {
    "release": "1.1",
    "family": "torch",
    "normalizer_starts_from_data": False,
    **dict.fromkeys(_OF_TORCH_FAMILY, True),
    # Even `corrected` keeps these two defects of the family: mended, it learns more slowly.
    "consistent_hybrid_losses": False,
    "full_gradient_penalty": False,
}
_RELEASE_0_23 = {"release": "0.23", "normalizer_starts_from_data": True}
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
    "0.23": {**_RELEASE_0_23, "signals_see_unclipped": True, "scheduled_epsilon_beta": True},
    "torch": {
        **_TORCH_FAMILY,
        **dict.fromkeys(("signals_see_unclipped", "coarse_critic_memory", "clones_as_torch"), True),
        **dict.fromkeys(_MENDED_BY_TORCH, True),
        **{name: False for name, about in CORRECTIONS.items() if about["defect"].startswith("T")},
    },
    "corrected": {**_RELEASE_0_23, "overlaps_updates": True, **dict.fromkeys(CORRECTIONS, True)},
}


def resolve_numerics(preset: str, corrections: Mapping[str, bool], family: str | None = None) -> Numerics:
    """One of `PRESETS`, with single `SWITCHES` set on top.

    With `corrected`, another family brings its own arithmetic. With any other preset it brings its layout.
    """
    fields = _PRESETS[preset]
    if family not in (None, fields.get("family", Numerics.family)):
        layout = {"family": family, "release": "1.1" if family == "torch" else "0.23"}
        fields = fields | (_TORCH_FAMILY if preset == "corrected" else layout)
    fields = {**fields, **corrections}
    return Numerics(**fields)
