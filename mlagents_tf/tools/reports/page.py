"""Results as one HTML page that loads nothing else."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from mlagents_tf.core.files import write_bytes
from mlagents_tf.tools.compare.curves import Curve, LoggedRun
from mlagents_tf.tools.compare.logs import REWARD
from mlagents_tf.tools.compare.results import Comparison, all_groups
from mlagents_tf.tools.compare.tables import advice, explanation, runs_table, tables
from mlagents_tf.tools.reports.plots import Axis, draw_curves, finish_axes, side_style

_ENTROPY_COEFFICIENT = "Policy/Entropy Coeff"
_BY_ACTION = ("Policy/Continuous Entropy Coeff", "Policy/Discrete Entropy Coeff")
_DIAGNOSTICS = re.compile(
    r"Losses/.*|Policy/(Entropy|.*Entropy Coeff|.* Value Estimate)|Environment/Episode Length", re.DOTALL
)


def render(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = pages.get_template(template).render(**values)
    write_bytes(path, page.encode("utf-8", "replace"))  # A file name need not be valid Unicode.


def write_page(comparisons: Sequence[Comparison], path: Path) -> None:
    groups = all_groups(comparisons)
    tags = {tag for group in groups for run in group.runs for tag in _curves(run)}
    diagnostics = sorted(filter(_DIAGNOSTICS.fullmatch, tags), key=lambda tag: (tag[0] != "L", tag))
    render(
        path,
        "comparison.html",
        comparisons=comparisons,
        first=comparisons[0],
        groups=groups,
        colors=[side_style(index)["color"] for index in range(len(groups))],
        returns={
            "Return by steps": _chart(comparisons, REWARD, "steps", width=5.4),
            "Return by wall time": _chart(comparisons, REWARD, "seconds", width=5.4),
        },
        diagnostics={tag: _chart(comparisons, tag, "steps", width=3.7) for tag in diagnostics},
        runs=runs_table(groups),
        explanation=explanation,
        advice=advice,
        tables=tables,
    )


def _curves(run: LoggedRun) -> dict[str, Curve]:
    """Under the TensorFlow trainers' tags, so that both builds share a chart."""
    curves = {re.sub(r" Value$", " Value Estimate", tag): curve for tag, curve in run.curves.items()}
    curves |= {tag: curve for tag, curve in run.curves.items() if tag.endswith(" Value Estimate")}
    in_use = [tag for tag in _BY_ACTION if tag in curves]
    # 1.1.0 logs both, and the one without actions never moves.
    in_use = [tag for tag in in_use if len(set(curves[tag].values)) > 1] or in_use
    if len(in_use) == 1:
        curves = {tag: curves[tag] for tag in curves if tag not in _BY_ACTION} | {
            _ENTROPY_COEFFICIENT: curves[in_use[0]]
        }
    return curves


def _chart(comparisons: Sequence[Comparison], tag: str, by: Axis, *, width: float) -> Markup | None:
    """Inline SVG. It holds none of the user's text, which the template escapes in the captions."""
    figure, comparison = Figure(figsize=(width, 0.64 * width), layout="constrained"), comparisons[0]
    axes = figure.subplots()
    for index, group in enumerate(all_groups(comparisons)):
        curves = [own[tag] for own in map(_curves, group.runs) if tag in own]
        draw_curves(axes, curves, by=by, color=side_style(index)["color"])
    if not axes.lines:
        return None
    if tag == REWARD and by == "steps":
        axes.axvline(comparison.baseline.end, color="#777777", linewidth=0.9, linestyle="--")
    finish_axes(axes, comparison.step_unit if by == "steps" else "seconds of training")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": tag + by}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :]))
