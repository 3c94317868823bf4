from contextlib import ExitStack, closing

import pytest

from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.envs.unity.environment import UnityEnvironment
from mlagents_tf.envs.unity.transport import pool, workers
from tests.envs.unity import wire
from tests.envs.unity.players import free_ports


@pytest.fixture
def launch(tmp_path):
    """Opens an environment on free ports, and closes it after the test."""
    with ExitStack() as stack:

        def launch(build, seed=7, engine=None, **settings):
            settings.setdefault("base_port", free_ports(settings.get("num_envs", 1)))
            environment = UnityEnvironment(
                build,
                seed=seed,
                settings=EnvSettings(**settings),
                engine=engine or EngineSettings(),
                log_dir=tmp_path / "logs",
            )
            return stack.enter_context(closing(environment))

        yield launch


@pytest.fixture
def editor_port(monkeypatch):
    monkeypatch.setattr(workers, "EDITOR_PORT", free_ports())
    monkeypatch.setattr(pool, "_LAST_CALL_SECONDS", 30)  # A scripted call can be slow on a busy machine.
    return workers.EDITOR_PORT


@pytest.fixture
def editor(editor_port, launch):
    """An environment, and a scripted editor that shakes hands and then sends `requests`."""
    with ExitStack() as stack:

        def editor(*requests, protocol="1.5.0", package="2.3.0", host="127.0.0.1", **settings):
            environment = launch(None, **settings)
            script = [wire.hello(protocol, package), wire.request(), *requests, wire.GOODBYE]
            player = stack.enter_context(closing(wire.ScriptedPlayer(editor_port, script, host)))
            return stack.enter_context(closing(environment)), player

        yield editor
