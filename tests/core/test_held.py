import os
import threading
import time

import pytest

from mlagents_tf.core import held, pending
from mlagents_tf.core.files import write_text
from tests.holding import holding


@pytest.fixture
def path(tmp_path):
    write_text(tmp_path / "a.json", "old")
    return tmp_path / "a.json"


@pytest.mark.parametrize(
    ("action", "after"),
    [(lambda path: write_text(path, "new"), ["new"]), (held.remove, []), (held.require_readable, ["old"])],
)
def test_a_file_that_is_held_for_a_moment_is_waited_for(path, action, after):
    with holding(path, exclusive=True, patience=60) as release:
        started = time.monotonic()
        threading.Timer(0.1, release).start()
        action(path)

    assert time.monotonic() - started > 0.05
    assert [each.read_text() for each in path.parent.iterdir()] == after


def test_a_file_that_stays_held_is_named_left_whole_and_waited_for_only_once(path):
    with holding(path, patience=0.05), pytest.MonkeyPatch.context() as patch:
        for _ in range(2):
            with pytest.raises(held.HeldError, match="Another program holds it open") as caught:
                write_text(path, "new")
            patch.setattr(time, "sleep", lambda _: pytest.fail("It waited again."))

    assert caught.value.filename == str(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_missing_rights_are_not_blamed_on_another_program(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)

    with holding(path, patience=60), pytest.raises(PermissionError) as caught:
        held.remove(path)

    assert not held.is_the_cause(caught.value)


def test_the_newest_content_is_read_whichever_versions_are_held(path):
    with holding(path):
        pending.rewrite_text(path, "first")
        pending.rewrite_text(path, "second")
        assert [each.read_text() for each in pending.versions(path)] == ["old", "second"]
    with holding(pending.newest(path)):
        pending.rewrite_text(path, "third")
        assert pending.newest(path).read_text() == "third"

    pending.rewrite_text(path, "fourth")

    assert list(path.parent.iterdir()) == [path] and path.read_text() == "fourth"
