"""Results as terminal tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from mlagents_tf.core.names import printable
from mlagents_tf.tools.compare.results import Comparison
from mlagents_tf.tools.compare.tables import Table, advice, explanation, tables

_STYLES = {"worse": "red", "better": "green", "equivalent": "green", "inconclusive": "yellow"}
_PIPE_WIDTH = 140


def _plain(text: str) -> Text:
    """Names come from users' files: neither markup nor an escape sequence in one may take effect."""
    return Text(printable(text))


def print_result(
    heading: str | None, contents: Iterable[Table], verdict: str, lines: Iterable[str | None]
) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    if heading:
        console.print(_plain(heading), end="\n\n", soft_wrap=True)
    for title, header, rows in contents:
        table = RichTable(*(Column(_plain(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(_plain, row))
        console.print(Text(title, "bold"), table)
    console.print(Text(f"Verdict: {verdict}", f"bold {_STYLES[verdict]}"))
    for line in filter(None, lines):
        console.print(_plain(line), soft_wrap=True)


def print_comparisons(comparisons: Sequence[Comparison]) -> None:
    for each in comparisons:
        heading = f"Baseline: {each.baseline.label}. Candidate: {each.candidate.label}."
        heading += f" Behavior: {each.behavior}" if each.behavior else ""
        if each is not comparisons[0]:
            print()
        print_result(heading, tables(each), each.verdict, [explanation(each), advice(each)])
