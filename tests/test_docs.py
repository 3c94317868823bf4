"""Every Python example in the docs runs by itself, from the repository's root."""

import re
import runpy
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import mlagents_tf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "export" / "README.md"]
BLOCK = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def examples():
    for page in PAGES:
        text = page.read_text("utf-8")
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(1))
            # The blank lines give a traceback the page's own line numbers.
            code = "\n" * line + textwrap.dedent(block[1])
            yield pytest.param(page, code, id=f"{page.relative_to(ROOT).as_posix()}:{line}")


def test_no_example_is_missed():
    assert len(list(examples())) == sum(page.read_text("utf-8").count("```py") for page in PAGES) > 0


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")

    assert [name for name in mlagents_tf.__all__ if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.slow
@pytest.mark.parametrize(("page", "code"), list(examples()))
def test_an_example_runs_and_prints(tmp_path, monkeypatch, capsys, page, code):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)

    exec(compile(code, str(page), "exec"), {"__name__": "__main__"})

    assert bool(capsys.readouterr().out) == ("print(" in code)


@pytest.mark.slow
def test_the_optuna_example_names_its_best_model(tmp_path, monkeypatch, capsys):
    pytest.importorskip("optuna")
    monkeypatch.setattr(sys, "argv", ["optuna_search.py", "--trials=2", "--steps=100", f"--out={tmp_path}"])

    runpy.run_path(str(ROOT / "examples" / "optuna_search.py"), run_name="__main__")

    model = capsys.readouterr().out.partition("Its model is ")[2].strip()
    assert mlagents_tf.load_policy(model).behavior.branches == (2,)
