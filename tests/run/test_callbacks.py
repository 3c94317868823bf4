from contextlib import closing

import mlagents_tf
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.loop import Run
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.storage.folder import RunFolder
from mlagents_tf.run.storage.run_storage import RunStorage
from tests.run.runs import RECALL, config


class Recording(Callback):
    def __init__(self):
        self.calls = []

    def on_behavior_start(self, behavior):
        self.calls.append(behavior.name)

    def on_summary(self, behavior, summary):
        self.calls.append((summary.step, summary.scalars["Environment/Episode Length"]))

    def on_step(self, run):
        self.calls.append(run.behaviors[0].step)


def test_a_run_is_stepped_by_its_caller_and_leaves_all_output_to_its_callbacks(tmp_path):
    settings, recording = config("seed=1", "max_steps=40"), Recording()
    storage = RunStorage(RunFolder(tmp_path, tmp_path.parent), settings, resume=False, force=False)
    env, options = mlagents_tf.make_env(RECALL, seed=1), RunOptions(engine="feed")

    with closing(Run(settings, env, storage, options, Interrupts(), [recording])) as run:
        while not run.finished:
            run.step()

    assert recording.calls == ["Recall", *[0] * 4, *[16] * 4, *[32] * 4, (40, 3), 48]
    assert [path.name for path in tmp_path.iterdir()] == ["configuration.yaml"]
