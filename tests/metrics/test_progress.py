import io
import logging
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from mlagents_tf.metrics.progress import Progress
from mlagents_tf.metrics.summaries import REWARD_TAG, Summary


class Terminal(io.StringIO):
    def isatty(self):
        return True


def summary(step, returns=(), **scalars):
    rewards = {REWARD_TAG: sum(returns) / len(returns)} if returns else {}
    return Summary(step, rewards | scalars, {REWARD_TAG: list(returns)} if returns else {})


def train(file, name, total=100_000, returns=(0.25, 0.75), **scalars):
    now = 0
    console = Console(file=file, width=120, color_system=None, _environ={"TERM": "xterm"})
    with Progress(console, clock=lambda: now) as progress:
        progress.add(name, total, step=10_000)
        now = 4
        progress.advance(name, 12_000)
        progress.summary(name, summary(12_000, returns, **scalars))
    return file.getvalue()


def test_off_a_terminal_each_summary_is_a_line(caplog):
    with caplog.at_level(logging.INFO, "mlagents_tf"):
        drawn = train(io.StringIO(), "B\x1b")

    assert drawn == ""
    assert caplog.messages == [
        r"B\x1b: step 12,000 of 100,000, reward 0.500 ± 0.250, 500 steps/s, 0:02:56 left"
    ]


def test_a_terminal_gets_a_bar_whose_name_is_not_markup(caplog):
    with caplog.at_level(logging.INFO, "mlagents_tf"):
        drawn = train(Terminal(), "[/red]:smile:")

    assert "[/red]:smile:" in drawn
    assert "step 12,000 of 100,000" in drawn
    assert "reward 0.500 ± 0.250  500 steps/s  0:02:56 left" in drawn
    assert not caplog.messages


def test_the_reward_so_far_is_shown_until_a_summary_has_one(caplog):
    caplog.set_level("INFO")
    progress = Progress()
    progress.add("Ball", 100)

    progress.advance("Ball", 5, reward=1.0)
    progress.summary("Ball", summary(10))
    progress.summary("Ball", summary(20, [2.0], ELO=1210.0))
    progress.advance("Ball", 25, reward=3.0)
    progress.summary("Ball", summary(30))

    scores = [message.split(", ")[1][:12] for message in caplog.messages]
    assert scores == ["reward 1.000", *["reward 2.000"] * 2]
    assert "Elo 1210" in caplog.messages[-1]


@pytest.mark.parametrize("name", ["SoccerTwos", "Walker" * 20, "跳" * 40])
@pytest.mark.parametrize("file", [io.StringIO, Terminal])
def test_the_widest_figures_fit_80_columns(caplog, file, name):
    caplog.set_level("INFO")

    drawn = train(file(), name, 500_000_000, (-12345.6, -54321.0), ELO=1500.0)

    text = re.sub(r"\x1b\[[?\d]*\w", "", drawn) + "\n".join(caplog.messages)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "12,000 of 500,000,000" in text and "reward -33333.3 ± 20987.7, Elo 1500" in text


@pytest.mark.parametrize("file", [io.StringIO, Terminal])
def test_the_count_stops_at_its_total(caplog, file):
    caplog.set_level("INFO")

    text = train(file(), "Ball", total=11_000) + caplog.text

    assert "step 11,000 of 11,000" in text and "12,000" not in text
