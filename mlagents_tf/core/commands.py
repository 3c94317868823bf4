"""Command lines, as the user's own system writes them."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

BATCH_SUFFIXES = (".bat", ".cmd")


def split_command(text: str, platform: str = sys.platform) -> list[str]:
    """On Windows a backslash is part of a path, and so is the `'` of O'Brien. Raises ValueError."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if platform == "win32":
        lexer.escape = ""
        lexer.quotes = "\"'" if re.search(r"(^|[\s=])'", text) else '"'
    return list(lexer)


def join_command(words: Iterable[str]) -> str:
    """For the system's shell."""
    return " ".join(map(_quoted_for_cmd, words)) if sys.platform == "win32" else shlex.join(words)


def _quoted_for_cmd(word: str) -> str:
    """In quotes, since a batch file that passes on `%*` reads it again, and by then any `^` is gone."""
    if re.fullmatch(r"[\w\\/:.=+-]+", word):
        return word
    # Backslashes count double before a quote. Only outside quotes can a `%` be kept from naming a variable.
    word = re.sub(r'(\\+)(?=["%]|$)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", '"^%"') + '"'


def for_popen(command: Sequence[str | Path]) -> str | list[str]:
    """Windows hands a batch file to its shell, which would run what follows the `&` of `R&D`."""
    words = [str(word) for word in command]
    is_batch = sys.platform == "win32" and words[0].lower().endswith(BATCH_SUFFIXES)
    return join_command(words) if is_batch else words
