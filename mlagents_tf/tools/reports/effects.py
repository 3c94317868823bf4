"""The page of `explain`, with its chart of the effects."""

from pathlib import Path

from mlagents_tf.tools.compare.tables import estimate_text
from mlagents_tf.tools.explain.explanation import Explanation
from mlagents_tf.tools.reports.page import render

_CAUSE_COLOR, _OTHER_COLOR = "#56b4e9", "#c8cdd3"


def write_effects_page(result: Explanation, path: Path) -> None:
    rows = [("The whole gap", result.judgement.difference, _OTHER_COLOR)]
    rows += [(result.label(cause), cause.effect, _CAUSE_COLOR) for cause in result.causes]
    if result.closed:
        rows += [("All causes together", result.closed, _OTHER_COLOR)] * (len(result.causes) > 1)
        rows += [("Unexplained", result.unexplained, _OTHER_COLOR)]
    ends = [0, *(end for _, estimate, _ in rows for end in estimate.interval or (estimate.value,))]

    def place(value: float) -> float:
        """In percent of the chart's width."""
        return round(100 * (value - min(ends)) / (max(ends) - min(ends) or 1), 2)

    bars = [
        {"label": label, "text": estimate_text(estimate, "+"), "color": color}
        | dict(zip(("value", "low", "high"), map(place, (estimate.value, *(estimate.interval or (0, 0))))))
        for label, estimate, color in rows
    ]
    render(path, "explanation.html", result=result, bars=bars, zero=place(0))
