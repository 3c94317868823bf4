"""The comparison as terminal tables."""

import re

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mlagents_tf.tools.compare.results import Comparison
from mlagents_tf.tools.compare.tables import explanation, tables

_STYLES = {"worse": "red", "better": "green", "equivalent": "green", "inconclusive": "yellow"}
_PIPE_WIDTH = 140


def _plain(text: str) -> Text:
    """Names come from users' files: neither markup nor an escape sequence in one may take effect."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text))


def print_comparison(comparison: Comparison) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    if comparison.behavior:
        console.print(_plain(f"Behavior: {comparison.behavior}"), end="\n\n")
    for title, header, rows in tables(comparison):
        table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(_plain, row))
        console.print(Text(title, "bold"), table)
    console.print(Text(f"Verdict: {comparison.verdict}", f"bold {_STYLES[comparison.verdict]}"))
    console.print(Text(explanation(comparison)), soft_wrap=True)
