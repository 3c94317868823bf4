"""From measurements to the figures of the speed table."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean, median
from typing import Any

from benchmarks.arithmetic import update_operations
from benchmarks.runs import PEER_NAMES, Measurement
from benchmarks.workloads import LARGE, SMALL, Workload
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.envs.make import make_env

Figures = dict[str, Any]

_RATIOS = {
    "ours / faster peer": "ratio_to_faster_peer",
    "ours-flat / faster peer": "flat_ratio_to_faster_peer",
    "ours-torch / 1.1.0": "torch_ratio_to_1.1.0",
}


def summarize(
    workload: Workload, runs: Mapping[str, Sequence[Measurement]], peak_operations: float
) -> Figures:
    """Medians over the repeats, by trainer. A figure whose runs are missing is None."""
    figures: Figures = {"steps": workload.steps}
    for field in Measurement._fields:
        samples = {trainer: [getattr(run, field) for run in repeats] for trainer, repeats in runs.items()}
        figures[field] = {name: median(s) for name, s in samples.items() if s and None not in s}
    rates = figures["steps_per_second"]
    settings = config_from_mapping(workload.config()).for_behavior(workload.behavior)
    (spec,) = make_env(workload.env).specs.values()
    operations = update_operations(settings, spec)
    faster_peer = max(rates.get(peer, 0) for peer in PEER_NAMES)
    return figures | {
        "ratio_to_faster_peer": _ratio(rates.get("ours"), faster_peer),
        "flat_ratio_to_faster_peer": _ratio(rates.get("ours-flat"), faster_peer),
        "torch_ratio_to_1.1.0": _ratio(rates.get("ours-torch"), rates.get("1.1.0")),
        "arithmetic_limit": peak_operations / operations * workload.steps_per_update,
        "share_of_limit": _ratio(rates.get("ours"), rates.get("limit")),
        "update_milliseconds": figures["update_milliseconds"].get("in-process"),
        "arithmetic_milliseconds": 1000 * operations / peak_operations,
        "runs": {trainer: [run._asdict() for run in repeats] for trainer, repeats in runs.items()},
    }


def mean_ratio(workloads: Mapping[str, Figures], field: str = "ratio_to_faster_peer") -> float | None:
    ratios = [figures[field] for figures in workloads.values()]
    return None if None in ratios else geometric_mean(ratios)


def markdown(workloads: Mapping[str, Figures], trainers: Sequence[str]) -> str:
    def by_trainer(field: str, form: str) -> dict[str, list[str]]:
        names = [name for name in trainers if any(name in figures[field] for figures in workloads.values())]
        return {name: _cells((f[field].get(name) for f in workloads.values()), form) for name in names}

    def column(field: str, form: str) -> list[str]:
        return _cells((figures[field] for figures in workloads.values()), form)

    tables = {
        "Steps a second": {
            **by_trainer("steps_per_second", ",.0f"),
            "arithmetic limit": column("arithmetic_limit", ",.0f"),
            **{name: column(field, ".2f") for name, field in _RATIOS.items()},
            "ours / limit": column("share_of_limit", ".0%"),
        },
        "Seconds to the first episode": by_trainer("first_episode_seconds", ".1f"),
        "Peak private memory, MB": by_trainer("private_megabytes", ",.0f"),
        "Milliseconds per update": {
            "ours": column("update_milliseconds", ".2f"),
            "its arithmetic at the machine's peak": column("arithmetic_milliseconds", ".2f"),
        },
    }
    blocks = [table({title: list(workloads), **columns}) for title, columns in tables.items() if columns]
    for name, field in _RATIOS.items():
        for size, group in (("small", SMALL), ("large", LARGE)):
            chosen = {key: figures for key, figures in workloads.items() if key in group}
            if chosen and (ratio := mean_ratio(chosen, field)):
                blocks.append(f"Geometric mean of {name}, {size} workloads: {ratio:.2f}")
    return "\n\n".join(blocks) + "\n"


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def _cells(values: Iterable[float | None], form: str) -> list[str]:
    return ["-" if value is None else format(value, form) for value in values]


def table(columns: Mapping[str, Sequence[str]]) -> str:
    rows = [list(columns), ["---"] + ["---:"] * (len(columns) - 1), *zip(*columns.values())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
