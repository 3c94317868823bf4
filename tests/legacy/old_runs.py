"""The runs in `runs/`, which the official trainers wrote, and ways to look at a run."""

import shutil
from pathlib import Path

import h5py

import mlagents_tf
from mlagents_tf.formats.saver import listed_checkpoints, read_tensors

RUNS = Path(__file__).with_name("runs")
RECALL, REACH = "task:recall?agents=4&delay=2", "task:reach?agents=2"
BUFFER = "last_replay_buffer.hdf5"


def project(name, destination, monkeypatch):
    """Work in a copy of an old project's folder."""
    monkeypatch.chdir(shutil.copytree(RUNS / name, destination / "project"))


def train(env, *overrides, run="old", **options):
    config = mlagents_tf.load_config("config.yaml", overrides=overrides)
    return mlagents_tf.train(config, env, run_dir=Path("results", run), seed=1, engine="feed", **options)


def tensors(folder):
    return read_tensors(listed_checkpoints(Path(folder))[0])


def datasets(path):
    with h5py.File(path) as file:
        return {name: file[name][()] for name in file}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
