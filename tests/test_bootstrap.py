import sys

import pytest

import bootstrap


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Runs one in a project of its own. Returns its status, and the modules and programs that it started."""
    (tmp_path / "setup.py").write_text("first")
    for name, path in {"ROOT": "", "VENV": "venv", "BIN": "venv/bin", "PYTHON": "venv/bin/python"}.items():
        monkeypatch.setattr(bootstrap, name, tmp_path / path)

    def job(name, failing=None):
        def run(*command):
            started.append(command[command.index("-m") + 1] if "-m" in command else command[0].stem)
            if started[-1] == "venv":
                bootstrap.BIN.mkdir(parents=True)
                for program in ("python", "pip"):
                    (bootstrap.BIN / program).touch()
            return 3 * (started[-1] == failing)

        started = []
        monkeypatch.setattr(bootstrap, "run", run)
        monkeypatch.setattr(sys, "argv", ["bootstrap.py", name])
        return bootstrap.main(), started

    return job


def test_it_installs_again_only_for_more_extras_or_another_setup_file(job, tmp_path):
    assert job("train") == (0, ["venv", "pip", "compileall", "mlagents_tf"])
    assert job("test") == (0, ["pip", "compileall", "pytest"])
    assert job("train") == (0, ["mlagents_tf"])
    (tmp_path / "setup.py").write_text("second")
    assert job("install") == (0, ["pip", "compileall"])


def test_a_failed_installation_is_tried_again_and_a_failed_check_gives_the_status(job):
    with pytest.raises(SystemExit, match="installation failed"):
        job("lint", failing="pip")

    assert job("lint", failing="mypy") == (3, ["pip", "compileall", "ruff", "ruff", "mypy"])


def test_an_unknown_job_lists_the_others(job, capsys):
    assert job("trian") == (2, [])
    usage = capsys.readouterr().err
    assert all(f"bootstrap.py {name} " in usage for name in bootstrap.JOBS)
