import json
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from mlagents_tf import compare_runs
from mlagents_tf.cli.main import main
from mlagents_tf.tools.sweep import seed
from mlagents_tf.tools.sweep.processes import run_child
from mlagents_tf.tools.sweep.trainers import find_trainer
from tests.holding import holding
from tests.marks import posix_only
from tests.programs import eventually, started, write_program
from tests.tools.sweep import stand_in

FOLDER = Path("results/a")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("default: {trainer: sac, max_steps: 100, train_interval: 1}")


@pytest.fixture
def install(tmp_path):
    return lambda *era, **seeds: stand_in.install(tmp_path / "a peer", *era, **seeds)


def arguments(trainer, *flags, env="build"):
    agents = ["--agents", "4"] if env == "build" else []
    return ["sweep", "config.yaml", "--env", env, "--trainer", str(trainer), "--run-id", "a", *agents, *flags]


def seeds_run(trainer):
    return [int(launch["seed"]) for launch in stand_in.launches(trainer)]


def contents():
    return sorted(path.name for path in FOLDER.glob("seed-*"))


@pytest.mark.parametrize("era", ["0.15.1", "1.1.0"])
def test_every_era_ends_in_the_same_layout(install, era):
    assert main(arguments(install(era), "--seeds", "1,3")) == 0
    assert contents() == ["seed-1", "seed-3"]
    assert (FOLDER / "seed-3" / "Reach" / "x.tfevents").read_text() == "seed-3"
    assert (FOLDER / "seed-3" / "run_logs" / "trainer.log").exists()


def test_a_failed_seed_loses_no_other_and_is_the_only_one_run_again(install, caplog):
    trainer = install("0.15.1", seed_1="crash", seed_3="lose player")

    assert main(arguments(trainer, "--seeds", "1-4")) == 1
    assert contents() == ["seed-1.partial", "seed-2", "seed-3.partial", "seed-4"]
    assert "out of cheese" in caplog.text
    manifest = json.loads((FOLDER / "sweep.json").read_text())
    assert manifest["seeds"]["3"]["failure"] == "Reach stopped at step 40 of 100"

    assert main(arguments(install("0.15.1"), "--seeds", "1-4")) == 0
    assert contents() == ["seed-1", "seed-2", "seed-3", "seed-4"]
    assert seeds_run(trainer) == [1, 2, 3, 4, 1, 3]


def test_jobs_run_at_once_on_their_own_ports_without_tf2_behavior(install, monkeypatch):
    monkeypatch.setenv("TF2_BEHAVIOR", "1")
    trainer = install(seed_1="meet", seed_2="meet")

    assert main(arguments(trainer, "--seeds", "1-2", "--jobs", "2")) == 0
    assert len({launch["base_port"] for launch in stand_in.launches(trainer)}) == 2
    assert [launch["tf2"] for launch in stand_in.launches(trainer)] == [None, None]


@pytest.mark.parametrize("port", [5005, 21000])
@pytest.mark.parametrize("way", ["--base-port", "--set", "config", "--trainer"])
def test_a_given_port_is_used_by_one_seed_after_another(install, way, port):
    trainer = install()
    Path("config.yaml").write_text(
        "behaviors: {Reach: {max_steps: 100}}\n" + f"env_settings: {{base_port: {port}}}" * (way == "config")
    )
    value = {
        "--base-port": port,
        "--set": f"base_port={port}",
        "--trainer": f"'{trainer}' --base-port={port}",
    }
    flags = [way, str(value[way])] if way in value else []

    assert main(arguments(trainer, "--seeds", "1-2", *flags)) == 0
    assert [int(launch["base_port"]) for launch in stand_in.launches(trainer)] == [port, port]


def test_seeds_that_run_at_once_count_up_from_the_given_port(install):
    trainer = install(seed_1="meet", seed_2="meet")
    flags = ["--seeds", "1-2", "--jobs", "2", "--num-envs", "3", "--set"]

    assert main(arguments(trainer, *flags, "base_port=65531")) == 2
    assert main(arguments(trainer, *flags, "base_port=21000")) == 0
    assert {launch["base_port"] for launch in stand_in.launches(trainer)} == {"21000", "21003"}


def sweep_that_saves(monkeypatch, **steps):
    """The exit status of a sweep with this trainer, whose launch leaves checkpoints at these steps."""

    def save(command, folder, log, stop):
        log.touch()
        for behavior, step in steps.items():
            (saved := folder / "results" / "seed-1" / behavior).mkdir(parents=True, exist_ok=True)
            for name in ("checkpoint", f"model-{step}.ckpt.index", f"{behavior}-{step}.onnx"):
                (saved / name).touch()
        return 0

    monkeypatch.setattr(seed, "run_child", save)
    return main(["sweep", "config.yaml", "--env", "build", "--run-id", "a", "--seeds", "1"])


@pytest.mark.parametrize(
    ("config", "steps", "status"),
    [
        ("behaviors: {Reach: {max_steps: 100}}", {"Reach": 100, "Late": 7}, 0),
        ("behaviors: {Reach: {max_steps: 100}}", {"Reach": 40, "Late": 7}, 1),
        ("behaviors: {Reach: {max_steps: 100}}", {"Other": 7}, 1),
        ("behaviors: {Reach: {max_steps: 100}, Late: {max_steps: 100}}", {"Reach": 100, "Late": 7}, 1),
        ("default_settings: {max_steps: 100}", {"Reach": 100, "Late": 7}, 1),
    ],
)
def test_a_seed_needs_only_the_behaviors_that_the_trainer_waits_for(monkeypatch, config, steps, status):
    Path("config.yaml").write_text(config)

    assert sweep_that_saves(monkeypatch, **steps) == status


def test_a_resumed_seed_finishes_beside_a_copy_and_a_behavior_that_did_not_return(monkeypatch):
    assert sweep_that_saves(monkeypatch, Reach=40, Late=7, best=40) == 1
    assert sweep_that_saves(monkeypatch, Reach=100) == 0


def test_force_keeps_a_renamed_seed(install):
    main(arguments(install(), "--seeds", "1"))
    (FOLDER / "seed-1").rename(FOLDER / "seed-1-backup")

    assert main(arguments(install(), "--seeds", "2", "--force")) == 0
    assert contents() == ["seed-1-backup", "seed-2"]


def files():
    return {path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("seed-*/**/*") if path.is_file()}


def add_files(*names):
    for name in names:
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_text("mine")
    return set(names)


@pytest.mark.parametrize("era", ["0.15.1", "1.1.0"])
def test_force_deletes_only_what_was_written_and_the_seeds_train_again(install, era):
    main(arguments(install(era, seed_2="lose player"), "--seeds", "1-2"))
    shutil.copytree(FOLDER / "seed-1/Reach", FOLDER / "seed-1/best")
    mine = {name for name in files() if "/best/" in name}
    mine |= add_files("seed-1/best.onnx", "seed-1/Reach/model-best.ckpt.index", "seed-2.partial/notes.txt")
    trainer = install(era)

    assert main(arguments(trainer, "--seeds", "3", "--force")) == 0
    assert {name for name in files() if not name.startswith("seed-3")} == mine

    for _ in range(2):
        assert main(arguments(trainer, "--seeds", "1-3")) == 0
    assert seeds_run(trainer) == [1, 2, 3, 1, 2]
    assert files() > mine | {"seed-1/Reach/x.tfevents"}


def test_force_deletes_no_seed_while_a_file_of_one_is_held(install, caplog):
    main(arguments(install(), "--seeds", "1-2"))
    before = files()

    with holding(FOLDER / "seed-2/Reach/x.tfevents"):
        assert main(arguments(install(), "--force")) == 2

    assert files() == before and "deleted nothing" in caplog.text


def test_a_seed_finishes_while_tensorboard_holds_its_events(install, monkeypatch):
    def run_and_hold(command, folder, *rest):
        status = run_child(command, folder, *rest)
        stack.enter_context(holding(*folder.glob("**/x.tfevents")))
        return status

    monkeypatch.setattr(seed, "run_child", run_and_hold)
    with ExitStack() as stack:
        assert main(arguments(install(), "--seeds", "1")) == 0

    assert files() > {"seed-1/Reach/x.tfevents", "seed-1/Reach/Reach-100.pt"}


@pytest.mark.parametrize("form", ["{}", "{} --cpu", '"{}" --cpu'])
def test_a_trainers_path_needs_neither_quotes_nor_its_ending(install, form):
    program = install()

    found = find_trainer(form.format(program.with_suffix("")))

    assert (Path(found.command[0]), *found.command[1:]) == (program, *form.split()[1:])


def test_overrides_and_flags_reach_the_trainer(install):
    trainer = install()
    flags = ["--seeds", "1", "--set", "tau=0.5", "--num-envs", "2", "--env-args", "--name", "a b; 走"]

    assert main(arguments(trainer, *flags)) == 0

    (launch,) = stand_in.launches(trainer)
    settings = yaml.safe_load(launch["text"])["default_settings"]["hyperparameters"]
    assert (settings["tau"], settings["steps_per_update"]) == (0.5, 8)
    assert launch["rest"] == ["--num-envs=2", "--env-args", "--name", "a b; 走"]


@pytest.mark.parametrize("through_a_launcher", [False, True])
def test_a_task_is_served_by_our_player_and_tells_its_agent_count(install, capsys, through_a_launcher):
    trainer, env = install(seed_1="crash"), "task:reach?agents=7"
    if through_a_launcher:
        main(["player", env, "--out", "launcher"])
        env = capsys.readouterr().out.strip()

    main(arguments(trainer, "--seeds", "1", env=env))

    (launch,) = stand_in.launches(trainer)
    assert yaml.safe_load(launch["text"])["behaviors"]["Reach"]["hyperparameters"]["steps_per_update"] == 7
    assert list(Path(launch["folder"], launch["env"]).parent.glob("Reach.*"))


def test_another_config_is_never_mixed_into_a_sweep(install, caplog):
    trainer = install()
    main(arguments(trainer, "--seeds", "1-2"))

    assert main(arguments(trainer, "--seeds", "3", "--set", "tau=0.5")) == 2
    assert "another config" in caplog.text
    assert contents() == ["seed-1", "seed-2"]

    assert main(arguments(trainer, "--seeds", "3", "--set", "tau=0.5", "--force")) == 0
    assert contents() == ["seed-3"]


def test_a_folder_that_is_no_sweep_is_left_alone_even_by_force(install):
    (FOLDER / "seed-1").mkdir(parents=True)

    assert main(arguments(install(), "--force")) == 2
    assert contents() == ["seed-1"]


@pytest.mark.parametrize("flags", [("--run-id", "../a"), ("--trainer", "missing"), ("--set", "tua=1")])
def test_bad_input_starts_nothing(install, flags):
    assert main(arguments(install(), *flags)) == 2
    assert not Path("results").exists()


@pytest.mark.parametrize("seeds", ["5-1", "a", "", "1-99999999"])
def test_bad_seeds_are_refused(capsys, seeds):
    with pytest.raises(SystemExit):
        main(["sweep", "config.yaml", "--seeds", seeds])
    assert "1-5 or 1,3,8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "release"), [("--load --train", (0, 15)), ("--resume --timeout-wait", (1, 0))]
)
def test_a_wrapper_script_is_known_by_its_help(flags, release):
    write_program(Path("wrapper"), f"print('usage: {flags}')")

    assert find_trainer("./wrapper --cpu").release == release


@pytest.mark.parametrize(
    "way", ["interrupt", pytest.param("terminate", marks=posix_only("SIGTERM from another process"))]
)
def test_a_signal_lets_the_trainer_save_starts_no_other_seed_and_leaves_no_process(install, way):
    trainer = install(seed_2="wait")
    with started([sys.executable, "-m", "mlagents_tf", *arguments(trainer)]) as sweep:
        stand_in.await_launches(trainer, 2, sweep)
        second_sweep = main(arguments(trainer))
        getattr(sweep, way)()
        sweep.communicate()

        assert eventually(lambda: not stand_in.survivors(trainer))
    assert (sweep.returncode, second_sweep) == (0, 2)
    assert contents() == ["seed-1", "seed-2.partial"] and seeds_run(trainer) == [1, 2]
    assert list(FOLDER.glob("seed-2.partial/**/Reach-5.pt"))


def test_a_killed_sweep_leaves_no_process(install):
    trainer = install(seed_1="wait")
    program = "import os; from mlagents_tf.cli.main import main; print(os.getpid(), flush=True); main()"
    with started([sys.executable, "-c", program, *arguments(trainer)]) as sweep:
        stand_in.await_launches(trainer, 1, sweep)
        assert len(stand_in.survivors(trainer)) == 2
        psutil.Process(int(sweep.stdout.readline())).kill()

        assert eventually(lambda: not stand_in.survivors(trainer))


@pytest.mark.slow
def test_our_own_trainer_makes_a_sweep_that_compare_reads_and_force_clears(capsys, install):
    Path("config.yaml").write_text(
        "default: {trainer: ppo, max_steps: 1200, summary_freq: 600, batch_size: 64, buffer_size: 256}"
    )

    status = main(["sweep", "config.yaml", "--env", "task:recall", "--seeds", "7", "--set", "hidden_units=8"])

    folder = capsys.readouterr().out.strip()
    assert status == 0
    (run,) = compare_runs(folder, folder).baseline.runs
    assert (run.behavior, run.settings["hidden_units"]) == ("Recall", 8)
    assert list(run.reward.steps) == [600, 1200]
    assert Path(folder, "seed-7", "Recall.onnx").exists()

    Path(folder).rename(FOLDER)
    mine = add_files("seed-7/best.onnx", "seed-7/Recall/notes.txt")
    assert main(arguments(install(), "--seeds", "1", "--set", "max_steps=100", "--force")) == 0
    assert {name for name in files() if name.startswith("seed-7")} == mine
