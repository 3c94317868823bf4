"""Who may write in a run folder, and under which names."""

import signal
import sys

import numpy as np
import pytest

from mlagents_tf import load_policy, make_env
from mlagents_tf.core.errors import InputError, MlAgentsError
from mlagents_tf.core.names import file_name
from mlagents_tf.run.behaviors import manager
from mlagents_tf.run.storage.folder import run_path
from tests.envs.unity.players import free_ports
from tests.programs import write_program
from tests.run.runs import RECALL, Pair, contents, listed, section, sending, summaries, tensors, train


def test_a_used_run_id_needs_resume_or_force(run):
    before = contents(run)

    with pytest.raises(InputError, match=r"already holds a run. Pass --resume .* --force"):
        train(run)
    with pytest.raises(InputError, match="only one of them"):
        train(run, resume=True, force=True)

    assert contents(run) == before


def test_force_replaces_the_run_and_spares_the_users_files(run):
    own = [run / "notes.txt", run / "best.onnx", run / "Recall/notes.txt"]
    for path in own:
        path.write_text("mine")

    train(run, "max_steps=50", "hidden_units=6", force=True)

    assert listed(run / "Recall") == ["model-64.ckpt"] and len(list(run.glob("Recall/*.index"))) == 1
    assert list(summaries(run / "Recall")["Policy/Entropy"]) == [40]
    assert load_policy(run).spec.hidden_units == 6
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_force_removes_nothing_if_the_run_fails_or_is_stopped_as_it_starts(run, monkeypatch):
    before = contents(run)

    with pytest.raises(InputError, match="no such run"):
        train(run, "initialize_from=nowhere", force=True)
    monkeypatch.setattr(manager, "try_export", sending(signal.SIGINT))  # The last thing before it writes.
    result = train(run, force=True)

    assert result.interrupted and not result.models
    assert contents(run) == before


@pytest.mark.parametrize(
    ("env", "document", "message"),
    [
        ("no such build", None, "no Unity build"),
        ("task:recal", None, "no task"),
        (RECALL, {"Other": {"trainer": "ppo"}}, "no section for the behavior Recall"),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing(tmp_path, env, document, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", env=env, document=document)

    assert not (tmp_path / "run").exists()


def test_a_build_that_never_connects_leaves_its_output_and_a_free_run_id(tmp_path):
    build = write_program(tmp_path / "Broken", "print('no display'); raise SystemExit(3)")

    with pytest.raises(MlAgentsError, match="exited with status 3 before it connected"):
        train(tmp_path / "run", f"base_port={free_ports()}", env=str(build))

    assert (tmp_path / "run/run_logs/Player-0.out").read_text() == "no display\n"
    assert train(tmp_path / "run", "max_steps=1").steps == {"Recall": 16}


def test_a_resume_needs_a_run_but_no_checkpoint(tmp_path, caplog):
    with pytest.raises(InputError, match="no run to resume"):
        train(tmp_path / "run", resume=True)
    (tmp_path / "run/Recall").mkdir(parents=True)
    (tmp_path / "run/Recall/.model.partial.index").touch()  # Killed in its first save.

    assert train(tmp_path / "run", "max_steps=1", resume=True).steps == {"Recall": 16}

    assert "starts from step 0" in caplog.text and not list(tmp_path.rglob("*.partial*"))


@pytest.mark.parametrize("run_id", ["..", "../x", "a/../../x", "/tmp/x", "..\\x", "a//b", ".", "", "a\0"])
def test_a_run_id_cannot_lead_out_of_the_results(run_id):
    with pytest.raises(InputError, match="does not name a folder inside"):
        run_path("results", run_id)


@pytest.mark.parametrize("name", ["../../out", "Прыжок 跳 [a*]%s", "configuration.yaml", "長" * 300])
def test_any_behavior_name_stays_in_its_run_and_resumes(tmp_path, name):
    colon = "" if sys.platform == "win32" else ":"
    folder = run_path(str(tmp_path / f"résultats [1]{colon} a#"), "試 験/seed 1")
    document = {"behaviors": {name: section()}}
    options = {"env": f"{RECALL}&behavior={name.replace('%', '%25')}", "document": document}

    train(folder, "max_steps=1", **options)
    result = train(folder, "max_steps=20", resume=True, **options)

    assert listed(folder / file_name(name)) == ["model-32.ckpt", "model-16.ckpt"]
    assert result.models[name].parent == folder and load_policy(folder, behavior=name).step == 32
    assert all(folder in path.parents for path in tmp_path.rglob("*") if path.is_file())


def test_names_that_would_collide_get_folders_of_their_own():
    names = ["A", "A.onnx", "run_logs", "", "%", "a/b", "a%2Fb", "x" * 300, "x" * 301, "nul", "."]

    entries = [entry.lower() for name in names for entry in (file_name(name), f"{file_name(name)}.onnx")]

    assert len({*entries, "run_logs", "nul", "."}) == len(entries) + 3
    assert [file_name(name) for name in ("3DBall", "My Behavior", "跳ぶ")] == [
        "3DBall",
        "My Behavior",
        "跳ぶ",
    ]


def test_behaviors_that_differ_only_in_case_are_saved_apart_and_resume_in_any_order(tmp_path):
    tasks, run = (f"{RECALL}&behavior=Walker", "task:reach?agents=2&behavior=walker"), tmp_path / "run"
    first = train(run, "max_steps=1", env=Pair(*tasks))

    second = train(run, "max_steps=20", env=Pair(*reversed(tasks)), resume=True)

    assert first.models == second.models == {"Walker": run / "Walker.onnx", "walker": run / "%77alker.onnx"}
    assert len(listed(run / "Walker")) == len(listed(run / "%77alker")) == 2
    assert [load_policy(run, behavior=name).spec.behavior.continuous for name in ("Walker", "walker")] == [
        0,
        2,
    ]


def test_inference_plays_the_saved_policy_and_writes_nothing(run):
    weights, before, actions = tensors(run / "Recall"), contents(run), []
    env = make_env(RECALL, seed=1)
    send = env.send
    env.send = lambda answers: (actions.append(answers["Recall?team=0"].discrete), send(answers))

    result = train(run, "inference=true", "learning_rate=10", "deterministic=true", env=env)

    assert result.steps == {"Recall": 224} and not result.models and contents(run) == before
    fresh = make_env(RECALL, seed=1)
    hidden = fresh.reset().steps["Recall?team=0"].vector @ weights["policy/main_graph_0/hidden_0/kernel"]
    hidden += weights["policy/main_graph_0/hidden_0/bias"]
    logits = hidden / (1 + np.exp(-hidden)) @ weights["policy/dense/kernel"]
    assert actions[0][:, 0].tolist() == logits.argmax(axis=1).tolist()


def test_inference_without_a_run_says_that_it_plays_untrained(tmp_path, caplog):
    with pytest.raises(InputError, match="no run to resume"):
        train(tmp_path / "run", "inference=true", resume=True)
    train(tmp_path / "run", "inference=true")

    assert "plays untrained" in caplog.text and not list(tmp_path.iterdir())
