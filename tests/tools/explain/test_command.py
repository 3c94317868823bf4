"""`explain` from its arguments to its outputs. Most tests put made-up logs in the place of training."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from mlagents_tf import compare_runs, explain
from mlagents_tf.cli.main import main
from mlagents_tf.config.load import load_config
from mlagents_tf.tools.sweep.runner import SweepResult
from tests.run.runs import section
from tests.tools.compare.runs import learning, write_events

COMMAND = ["explain", "config.yaml", "--env", "task:recall", "--seeds", "1-4"]


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = section()
    settings["network_settings"]["memory"] = {"memory_size": 4, "sequence_length": 4}
    Path("config.yaml").write_text(yaml.safe_dump({"default_settings": settings}))


@pytest.fixture
def trained(monkeypatch):
    """The runs made, in a world where only `pad_at_end` matters, and is worth 0.5."""
    runs, rng = [], np.random.default_rng(0)

    def sweep(experiment, seeds, folder, *_, **__):
        Path("trial.yaml").write_text(experiment.files["config.yaml"])
        final = 0.25 + 0.5 * load_config("trial.yaml").for_behavior("Recall").switches.pad_at_end
        for run in (folder / f"seed-{seed}" for seed in seeds):
            if not run.exists():
                runs.append(run)
                write_events(run / "Recall", learning(final + rng.normal(0, 0.01)))
        return SweepResult(list(seeds), [], False)

    monkeypatch.setattr("mlagents_tf.tools.sweep.runner.run_sweep", sweep)
    return runs


def test_it_names_the_cause_and_the_flags_that_close_the_gap(trained, capsys, caplog):
    assert main([*COMMAND, "--json", "--report", "why.html"]) == 0

    result = json.loads(capsys.readouterr().out)
    (cause,) = result["causes"]
    assert result["verdict"] == "better" and {"pad_at_end", "family"} <= set(result["considered"])
    assert (cause["name"], cause["defect"]) == ("pad_at_end", "D4")
    assert 0.45 < cause["interval"][0] < cause["effect"] < cause["interval"][1] < 0.55
    assert abs(result["unexplained"]["value"]) < 0.05
    assert result["flags"] == ["numerics=legacy", "corrections.pad_at_end=true"]
    assert result["runs"] == len(trained) <= int(re.search(r"At most (\d+) runs", caplog.text)[1])
    page = Path("why.html").read_text("utf-8")
    assert "pad_at_end (D4)" in page and page.count("<rect") == 3

    assert main(COMMAND) == 0
    assert capsys.readouterr().out.endswith("--set numerics=legacy --set corrections.pad_at_end=true\n")


def test_a_spent_budget_is_unfinished_work_and_the_next_call_carries_on(trained, capsys):
    assert main([*COMMAND, "--json", "--budget", "17"]) == 1
    first = json.loads(capsys.readouterr().out)
    assert (first["complete"], first["causes"], len(trained)) == (False, [], 16)

    assert main([*COMMAND, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["runs"] == len(trained)


def test_no_cause_is_looked_for_without_a_gap(trained, capsys):
    name = "<script>alert(1)</script>"
    sides = ["--baseline", "learning_rate=0.1", "--candidate", f"environment_parameters.{name}=2"]
    assert main([*COMMAND, *sides, "--json", "--absolute-margin", "0.1", "--report", "why.html"]) == 0

    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["causes"], len(trained)) == ("equivalent", [], 8)
    page = Path("why.html").read_text("utf-8")
    assert name not in page and html.escape(name) in page


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--seeds", "1"], "fewer than"),
        (["--budget", "7"], "takes 8 runs"),
        (["--report", "why.pdf"], "ends in .html"),
        (["--behavior", "Other"], "Recall. Choose one"),
        (["--candidate", "lerning_rate=1"], "learning_rate"),
    ],
)
def test_bad_input_is_refused_before_any_run(trained, capsys, caplog, flags, message):
    assert main([*COMMAND, *flags]) == 2
    assert message in capsys.readouterr().err + caplog.text and not trained


@pytest.mark.slow
def test_real_runs_train_each_side_and_are_scored(capsys):
    sides = ["--baseline", "learning_rate=0.001", "--candidate", "learning_rate=0.03"]
    flags = ["--seeds", "1-3", "--budget", "6", "--set", "network_settings.memory=null", "--json"]
    main([*COMMAND, *flags, *sides])

    experiments = json.loads(capsys.readouterr().out)["experiments"]
    for experiment, rate in zip(experiments, (0.001, 0.03), strict=True):
        folder = Path(experiment["folder"])
        settings = load_config(folder / "seed-3" / "configuration.yaml").for_behavior("Recall")
        assert settings.hyperparameters.learning_rate == rate
        assert experiment["scores"] == compare_runs(folder, folder).baseline.final_returns.tolist()


def test_a_script_explains_a_dictionary(trained):
    document = yaml.safe_load(Path("config.yaml").read_text())

    result = explain(document, "task:recall", candidate={"corrections.pad_at_end": True}, seeds=range(1, 5))

    assert (result.verdict, result.considered) == ("better", ["pad_at_end"])
    assert result.interval[0] < result.difference == pytest.approx(0.5, abs=0.05)
    assert {run.parents[1] for run in trained} == {Path("results/config-explain")}
