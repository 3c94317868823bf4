"""Learning curves: the mean over seeds inside its 95% band."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from mlagents_tf.tools.compare import statistics
from mlagents_tf.tools.compare.curves import Curve, interval_means

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
_MAX_POINTS = 120

Axis = Literal["steps", "seconds"]


def side_style(index: int, **more: Any) -> dict[str, Any]:
    """Dashes and markers tell the sides apart in greyscale too."""
    looks = {"color": COLORS, "linestyle": _DASHES, "marker": _MARKERS}
    return {name: choices[index % len(choices)] for name, choices in looks.items()} | more


def draw_curves(axes: Axes, curves: Sequence[Curve], *, by: Axis, color: str, **line: Any) -> None:
    """One group of seeds, over the steps that all cover. CSVs log no time, so have no curve by seconds."""
    # A clock that was set back must not make time run backwards.
    seeds = [(np.maximum.accumulate(getattr(curve, by)), curve.values) for curve in curves]
    seeds = [(ends, values) for ends, values in seeds if ends[-1] > 0]
    if not seeds:
        return
    ends = min((ends for ends, _ in seeds), key=lambda ends: ends[-1])
    start = max(curve.start for curve in curves) if by == "steps" else 0.0
    ends = np.unique(ends[ends >= max(own[0] for own, _ in seeds)])
    ends = ends[ends > 0]
    if not len(ends):
        return
    grid = ends[:: -(len(ends) // _MAX_POINTS + 1)][::-1]
    edges = np.concatenate([[min(start, grid[0] - 1) if start else 0.0], grid])
    heights = np.array([interval_means(ends, values, edges) for ends, values in seeds])  # [seeds, grid]
    usual: dict[str, Any] = {"linewidth": 1.8, "marker": "o" if len(grid) == 1 else None}
    axes.plot(grid, heights.mean(axis=0), color=color, **(usual | line))
    if len(seeds) > 1:
        low, high = np.array([statistics.mean(column).interval for column in heights.T]).T
        axes.fill_between(grid, low, high, color=color, alpha=0.16, linewidth=0)


def finish_axes(axes: Axes, label: str) -> None:
    axes.margins(x=0.02, y=0.1)
    axes.set_xlim(left=0)
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(color="#e6e6e6", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")
    axes.tick_params(color="#999999")
