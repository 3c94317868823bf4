"""The entry point of the process that exports checkpoints' models during a run. It is no command."""

from mlagents_tf.cli.process import tune_process
from mlagents_tf.run.storage.export_worker import serve

if __name__ == "__main__":
    tune_process()
    serve()
