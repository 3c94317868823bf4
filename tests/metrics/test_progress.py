import io
import logging

from rich.console import Console

from mlagents_tf.metrics.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def train(file, name):
    now = 0
    console = Console(file=file, width=120, color_system=None, _environ={"TERM": "xterm"})
    with Progress(console, clock=lambda: now) as progress:
        progress.add(name, 100_000, step=10_000)
        now = 4
        progress.advance(name, 12_000)
        progress.summary(name, 12_000, {"Environment/Cumulative Reward": 0.5})
    return file.getvalue()


def test_off_a_terminal_each_summary_is_a_line(caplog):
    with caplog.at_level(logging.INFO, "mlagents_tf"):
        drawn = train(io.StringIO(), "Ball\x1b[2J")

    assert drawn == ""
    assert caplog.messages == [
        r"Ball\x1b[2J: step 12,000 of 100,000, reward 0.500, 500 steps/s, 0:02:56 left"
    ]


def test_a_terminal_gets_a_bar_whose_name_is_not_markup(caplog):
    with caplog.at_level(logging.INFO, "mlagents_tf"):
        drawn = train(Terminal(), "[/red]:smile:")

    assert "[/red]:smile:" in drawn
    assert "step 12,000 of 100,000  reward 0.500  500 steps/s  0:02:56 left" in drawn
    assert not caplog.messages


def test_the_reward_so_far_is_shown_until_a_summary_has_one(caplog):
    caplog.set_level("INFO")
    progress = Progress()
    progress.add("Ball", 100)

    progress.advance("Ball", 5, reward=1.0)
    progress.summary("Ball", 10, {})
    progress.summary("Ball", 20, {"Environment/Cumulative Reward": 2.0, "ELO": 1210.0})
    progress.advance("Ball", 25, reward=3.0)
    progress.summary("Ball", 30, {})

    assert [message.split(", ")[1] for message in caplog.messages] == ["reward 1.000", *["reward 2.000"] * 2]
    assert "Elo 1210" in caplog.messages[-1]
