"""What each correction is worth: `numerics: corrected` with and without it, on a task where it acts."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.episodes import Episode, Trial, in_workers, play, score, scratch_folder
from benchmarks.scenarios import scenario_document
from benchmarks.scores import SCENARIOS
from mlagents_tf.cli.sweep import parse_count, parse_seeds
from mlagents_tf.config.numerics import CORRECTIONS
from mlagents_tf.envs.tasks.catalog import make_task
from mlagents_tf.envs.unity.demos.writer import record_expert

_EXPLORE = "task:explore?length=12"
MEASURED_ON = {
    "reach-sac": (
        "rowwise_value_backup",
        "copy_target_at_start",
        "keep_timeout_observation",
        "even_updates",
        "single_entropy_target",
        "summed_policy_entropy",
        "policy_uses_both_q",
        "fresh_target_normalizer",
        "small_critic_start",
    ),
    "reach-ppo": ("stable_normalizer", "unclipped_value_loss"),
    "look-ppo": ("clip_each_action", "full_logits_start"),
    "padded-sac, small buffer": (
        "mask_critic_losses",
        "truncate_whole_sequences",
        "store_critic_memory",
        "branch_q_history",
    ),
    "padded-ppo, policy state": (
        "store_input_memory",
        "pad_at_end",
        "own_previous_action",
        "normalize_real_advantages",
        "scheduled_epsilon_beta",
        "single_masking",
        "long_memory_start",
    ),
    "beyond-ppo, burn_in 8": ("gradient_through_burn_in",),
    "recall-ppo, curiosity": ("curiosity_keeps_burn_in",),
    "explore-sac, curiosity": ("intrinsic_ignores_done",),
    "explore-ppo, cloning": ("clean_demonstrations", "branchwise_cloning", "align_demonstration_actions"),
    "recall-ppo, torch": ("own_critic_memory",),
    "reach-ppo, torch, shared critic": ("single_normalizer_update",),
    "team-poca, torch": ("current_teammates",),
    "padded-sac, torch": ("mask_q_and_value_losses",),
    "hybrid-sac, torch": ("consistent_hybrid_losses",),
    "explore-ppo, torch, GAIL": ("full_gradient_penalty",),
}
"""The others change only a statistic, a resume or an export, or act only without `unclipped_value_loss`."""


def _setups(demonstration: Path) -> dict[str, Trial]:
    extrinsic = {"gamma": 0.99, "strength": 1.0}
    curious = {"extrinsic": extrinsic, "curiosity": {"gamma": 0.9, "strength": 0.1, "encoding_size": 32}}
    cloning = {"demo_path": str(demonstration), "batch_size": 10}
    gail = {"demo_path": str(demonstration), "use_actions": True, "gamma": 0.5, "learning_rate": 1e-3}
    torch: dict[str, Any] = {"family": "torch"}
    poca = {"trainer": "poca", "learning_rate": 3e-3, "buffer_size": 512, "hidden_units": 32, "beta": 1e-2}
    documents: dict[str, tuple[str, int, dict[str, Any]]] = {
        "padded-sac, small buffer": ("recall-sac", 6000, {"buffer_size": 3005}),
        "padded-ppo, policy state": (
            "recall-ppo",
            10_000,
            {"memory_initial_state": "policy", "learning_rate_schedule": "constant"},
        ),
        "beyond-ppo, burn_in 8": ("recall-ppo", 20_000, {"burn_in": 8}),
        "recall-ppo, curiosity": ("recall-ppo", 10_000, {"reward_signals": curious, "burn_in_ratio": 0.25}),
        "explore-sac, curiosity": ("reach-sac", 10_000, {"reward_signals": curious}),
        "explore-ppo, cloning": ("reach-ppo", 8000, {"behavioral_cloning": cloning}),
        "recall-ppo, torch": ("recall-ppo", 10_000, torch | {"time_horizon": 4}),
        "reach-ppo, torch, shared critic": ("reach-ppo", 30_000, torch | {"shared_critic": True}),
        "team-poca, torch": ("reach-ppo", 20_000, torch | poca | {"normalize": False}),
        "padded-sac, torch": ("recall-sac", 6000, torch | {"steps_per_update": 12}),
        "hybrid-sac, torch": ("reach-sac", 20_000, torch | {"steps_per_update": 12}),
        "explore-ppo, torch, GAIL": ("reach-ppo", 20_000, torch | {"reward_signals": {"gail": gail}}),
    }
    envs = {
        "padded-sac": SCENARIOS["padded-sac"].env,
        "padded-ppo": "task:recall?delay=2&jitter=9",
        "beyond-ppo": SCENARIOS["beyond-ppo"].env,
        "recall-ppo": "task:recall",
        "reach-ppo": "task:reach",
        "team-poca": "task:team",
        "hybrid-sac": "task:reach-hybrid",
        "explore-sac": _EXPLORE,
        "explore-ppo": _EXPLORE,
    }
    return {name: SCENARIOS[name].run(0) for name in ("reach-sac", "reach-ppo", "look-ppo")} | {
        name: Trial(scenario_document(base, steps, **changes), envs[name.partition(",")[0]], 0)
        for name, (base, steps, changes) in documents.items()
    }


def _figures(episodes: list[Episode]) -> tuple[float, float]:
    return score(episodes), float(np.mean([episode.total for episode in episodes]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corrections", description=__doc__)
    parser.add_argument("--seeds", type=parse_seeds, default="1-3", help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=CORRECTIONS, default=CORRECTIONS, metavar="SWITCH")
    parser.add_argument("--jobs", type=parse_count, default=1, help="runs at once")
    arguments = parser.parse_args()
    chosen = {name: [s for s in switches if s in arguments.only] for name, switches in MEASURED_ON.items()}
    variants = [(name, switch) for name, switches in chosen.items() if switches for switch in ("", *switches)]

    with scratch_folder() as folder:
        record_expert(
            folder / "expert.demo", make_task(f"{_EXPLORE}&agents=1", seed=0, copies=1, arguments=()), 60
        )
        setups = _setups(folder / "expert.demo")
        runs = [
            setups[name]._replace(
                seed=seed,
                overrides=(
                    "numerics=corrected",
                    *(f"corrections.{each}={str(each != switch).lower()}" for each in MEASURED_ON[name]),
                ),
            )
            for name, switch in variants
            for seed in arguments.seeds
        ]
        results = in_workers(play, runs, arguments.jobs)
        print("| Switch | Defect | Task | Final with | Final without | Gain over the run |")
        print("| --- | --- | --- | ---: | ---: | ---: |")
        for name, switch in variants:
            figures = np.array([_figures(next(results)) for _ in arguments.seeds])
            if not switch:
                with_all = figures
                continue
            gains = with_all[:, 1] - figures[:, 1]
            cells = [f"`{switch}`", CORRECTIONS[switch]["defect"], name]
            cells += [f"{with_all[:, 0].mean():.2f}", f"{figures[:, 0].mean():.2f}"]
            print(f"| {' | '.join(cells)} | {gains.mean():+z.2f} ± {stats.sem(gains):.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
