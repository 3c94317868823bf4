"""The comparison as one HTML page that loads nothing else."""

import io
import re
from importlib import resources
from pathlib import Path

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from mlagents_tf.core.files import write_bytes
from mlagents_tf.tools.compare.logs import REWARD
from mlagents_tf.tools.compare.plots import COLORS, Axis, draw_curves, finish_axes
from mlagents_tf.tools.compare.results import Comparison
from mlagents_tf.tools.compare.tables import explanation, runs_table, tables

_DIAGNOSTICS = re.compile(r"Losses/.*|Policy/Entropy|Environment/Episode Length", re.DOTALL)


def write_page(comparison: Comparison, path: Path) -> None:
    tags = {tag for group in comparison.groups.values() for run in group.runs for tag in run.curves}
    diagnostics = sorted(filter(_DIAGNOSTICS.fullmatch, tags), key=lambda tag: (tag[0] != "L", tag))
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        comparison=comparison,
        explanation=explanation(comparison),
        colors=COLORS,
        returns={
            "Return by steps": _chart(comparison, REWARD, "steps", width=5.4),
            "Return by wall time": _chart(comparison, REWARD, "seconds", width=5.4),
        },
        diagnostics={tag: _chart(comparison, tag, "steps", width=3.7) for tag in diagnostics},
        tables=tables(comparison),
        runs=runs_table(comparison),
    )
    write_bytes(path, page.encode("utf-8", "replace"))  # A file name need not be valid Unicode.


def _chart(comparison: Comparison, tag: str, by: Axis, *, width: float) -> Markup | None:
    """Inline SVG. It holds none of the user's text, which the template escapes in the captions."""
    figure = Figure(figsize=(width, 0.64 * width), layout="constrained")
    axes = figure.subplots()
    for group, color in zip(comparison.groups.values(), COLORS):
        curves = [run.curves[tag] for run in group.runs if tag in run.curves]
        draw_curves(axes, curves, by=by, color=color)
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
