import textwrap

import pytest

from mlagents_tf.config.load import load_config


@pytest.fixture
def write(tmp_path):
    def write(text, name="config.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text, *overrides, **files: load_config(write(text), overrides=overrides, **files)
