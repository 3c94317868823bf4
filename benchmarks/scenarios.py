"""What the learning benchmarks share: their configs, their sweeps and their report."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from mlagents_tf.cli.sweep import parse_count, parse_seeds
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import MlAgentsError
from mlagents_tf.core.files import write_text
from mlagents_tf.tools.compare import statistics
from mlagents_tf.tools.compare.comparison import compare_runs
from mlagents_tf.tools.compare.results import Comparison, SeedGroup
from mlagents_tf.tools.compare.tables import estimate_text
from mlagents_tf.tools.seeds import remove_own_run
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.runner import run_sweep
from mlagents_tf.tools.sweep.seed import run_name

SCORE_COLUMNS = ["Seeds", "Final return [95%]", "Range", "Area"]
NEAR_ZERO_MARGIN = 0.03
"""5% of a return near zero is nothing, so the margin is never less than this."""

_PPO = {"trainer": "ppo", "buffer_size": 1024, "learning_rate_schedule": "linear", "num_epoch": 3}
_SAC = {"trainer": "sac", "buffer_size": 50_000, "buffer_init_steps": 1000, "init_entcoef": 0.05}
_REACH = {"batch_size": 64, "normalize": True, "num_layers": 2}
_RECALL = {"batch_size": 128, "num_layers": 1, "use_recurrent": True, "sequence_length": 8, "memory_size": 64}

SCENARIOS: dict[str, dict[str, Any]] = {
    "reach-ppo": _PPO | _REACH | {"beta": 1e-3, "max_steps": 40_000},
    "reach-sac": _SAC | _REACH | {"tau": 0.02, "max_steps": 20_000},
    "recall-ppo": _PPO | _RECALL | {"beta": 1e-2, "max_steps": 15_000},
    "recall-sac": _SAC | _RECALL | {"tau": 0.005, "max_steps": 10_000},
    "look-ppo": _PPO | {"batch_size": 64, "num_layers": 1, "beta": 1e-2, "max_steps": 8000},
}
"""In the flat form, where SAC updates once per exchange with the player."""
_GAMMAS = {"reach-sac": 0.9, "look-ppo": 0.9}


def scenario_document(name: str, steps: int | None, **changes: Any) -> dict[str, Any]:
    steps = steps or SCENARIOS[name]["max_steps"]
    shared = {
        "learning_rate": 1e-3,
        "hidden_units": 64,
        "reward_signals": {"extrinsic": {"gamma": _GAMMAS.get(name, 0.99), "strength": 1.0}},
        "max_steps": steps,
        "summary_freq": max(steps // 20, 1),
    }
    return {"default": SCENARIOS[name] | shared | changes}


def scenario_config(name: str, steps: int | None, **changes: Any) -> Config:
    return config_from_mapping(scenario_document(name, steps, **changes))


def add_common_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    add = parser.add_argument
    add("--seeds", type=parse_seeds, default="1-5", help="default: %(default)s")
    add("--jobs", type=parse_count, default=1, help="seeds at once")
    add("--steps", type=parse_count, help="train for this many steps, not each scenario's own number")
    add("--out", type=Path, default=f"results/{name}", help="for runs, table and plot (default: %(default)s)")
    add("--force", action="store_true", help="train the selected runs again")
    add("--report-only", action="store_true", help="train nothing, and report the runs that are there")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mlagents_tf").setLevel(logging.INFO)


def train(experiment: Experiment, folder: Path, arguments: argparse.Namespace) -> list[Path]:
    """The seeds that failed. Those that finished earlier are skipped."""
    try:
        result = run_sweep(
            experiment, arguments.seeds, folder, remove_own_run, jobs=arguments.jobs, force=arguments.force
        )
    except MlAgentsError as error:
        raise SystemExit(str(error)) from None
    if result.interrupted:
        raise SystemExit("Interrupted. Run the same command again to carry on.")
    return [folder / run_name(seed) for seed in result.failed]


def finished_runs(root: Path, names: Sequence[str], seeds: Sequence[int]) -> dict[str, list[Path]]:
    """By name, for each sweep `root/NAME` that has any."""
    runs = {name: [root / name / run_name(seed) for seed in seeds] for name in names}
    return {name: found for name, paths in runs.items() if (found := list(filter(Path.is_dir, paths)))}


def read_group(runs: list[Path]) -> SeedGroup:
    return compare_runs(runs, runs).baseline


def judge(baseline: list[Path], candidate: list[Path]) -> Comparison:
    return compare_runs(baseline, candidate, absolute_margin=NEAR_ZERO_MARGIN)


def score_cells(group: SeedGroup) -> list[str]:
    """Seeds, final return, the lowest and highest seed, and the area under the curve."""
    finals = group.final_returns
    return [
        str(len(finals)),
        estimate_text(statistics.mean(finals)),
        f"{finals.min():z.2f} to {finals.max():z.2f}",
        f"{group.areas.mean():z.2f}",
    ]


def write_report(stem: Path, table: Sequence[Sequence[str]], figure: Figure, failed: Sequence[Path]) -> int:
    """Write `stem.md` and `stem.png`. Returns the exit status."""
    header, *rows = table
    if not rows:
        raise SystemExit(f"There is no finished run in {stem.parent}.")
    text = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    write_text(stem.with_suffix(".md"), text)
    figure.supxlabel("Lines: the mean over seeds. Bands: its 95% interval.", fontsize="small")
    figure.savefig(stem.with_suffix(".png"), dpi=110)
    print(f"{text}\nWrote {stem}.md and {stem}.png")
    for run in failed:
        print(f"Failed, and missing from the table: {run}")
    return 1 if failed else 0
