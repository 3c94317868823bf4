"""A comparison as the kind of file that its name says: a figure for a paper, the curves as CSV, or a page."""

import csv
import io
import logging
import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mlagents_tf.core.files import write_bytes
from mlagents_tf.core.names import as_cell, printable
from mlagents_tf.tools.compare.logs import REWARD
from mlagents_tf.tools.compare.results import Comparison, all_groups
from mlagents_tf.tools.reports.page import write_page
from mlagents_tf.tools.reports.plots import draw_curves, finish_axes, side_style

_COLUMN_INCHES = 3.3
_LETTERS_PER_LINE = 44
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "text.parse_math": False,  # A name may hold dollar signs.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "savefig.dpi": 300,
}

logger = logging.getLogger(__name__)


def write_report(comparisons: Sequence[Comparison], path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind in ("pdf", "png", "svg"):
        write_bytes(path, _figure(comparisons, kind))
    elif kind == "csv":
        write_bytes(path, _csv(comparisons).encode("utf-8", "replace"))
    else:
        write_page(comparisons, path)


def _wrapped(name: str) -> str:
    return "\n".join(textwrap.wrap(printable(name), _LETTERS_PER_LINE, max_lines=2))


def _figure(comparisons: Sequence[Comparison], kind: str) -> bytes:
    """Return by steps, one column of a paper wide."""
    groups, content = all_groups(comparisons), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure(figsize=(_COLUMN_INCHES, 2.2 + 0.2 * len(groups)), layout="constrained")
        axes = figure.add_subplot(ylabel="return")
        axes.set_title(_wrapped(comparisons[0].behavior or ""), fontsize=8)
        styles = [side_style(index, linewidth=1.2, markersize=3) for index in range(len(groups))]
        for index, (group, style) in enumerate(zip(groups, styles)):
            curves = [run.curves[REWARD] for run in group.runs]
            draw_curves(axes, curves, by="steps", markevery=(0.03 * index, 0.15), **style)
        finish_axes(axes, comparisons[0].step_unit)
        labels = [_wrapped(f"{group.label} (n = {len(group.runs)})") for group in groups]
        lines = [Line2D([], [], **style) for style in styles]
        legend = figure.legend(
            lines, ["label"] * len(lines), loc="outside lower left", frameon=False, handlelength=3
        )
        for text, label in zip(legend.get_texts(), labels):  # A legend would drop a name that starts with _.
            text.set_text(label)
        figure.savefig(content, format=kind)
    if kind != "svg" and any("Glyph" in str(each.message) for each in caught):
        logger.warning("The figure's font lacks some letters of a name. Use --label, or write an .svg.")
    return content.getvalue()


def _csv(comparisons: Sequence[Comparison]) -> str:
    """A row for each point of every curve."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("side", "run", "behavior", "tag", "step", "seconds", "value"))
    for group in all_groups(comparisons):
        for run in group.runs:
            for tag, curve in run.curves.items():
                names = [as_cell(each) for each in (group.label, str(run.path), run.behavior or "", tag)]
                for step, seconds, value in zip(curve.steps, curve.seconds, curve.values):
                    clock = f"{seconds:.3f}" if math.isfinite(seconds) else ""
                    writer.writerow((*names, int(step), clock, f"{value:.9g}"))
    return text.getvalue()
