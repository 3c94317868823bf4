"""The ready configs in configs/."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from mlagents_tf import load_config, make_env
from mlagents_tf.core.names import split_team
from mlagents_tf.envs.tasks.catalog import TASKS

ROOT = Path(__file__).parents[1]
CONFIGS = sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "configs").rglob("*.yaml"))


@pytest.mark.parametrize("path", CONFIGS)
def test_a_config_has_a_section_for_the_command_at_its_top(path, caplog):
    config = load_config(ROOT / path)
    commands = re.findall(r"mlagents-tf train (\S+) --env '?([^\s']+)", (ROOT / path).read_text("utf-8"))

    assert {named for named, _ in commands} == {path}
    assert not caplog.messages
    for _, env in commands:
        if "popgym" in env and not find_spec("popgym"):
            pytest.skip("popgym is not installed")
        assert all(config.has_section(split_team(name)[0]) for name in make_env(env).specs)


def test_every_task_is_named_in_a_config():
    text = "".join((ROOT / path).read_text("utf-8") for path in CONFIGS)

    assert set(re.findall(r"task:([\w-]+)", text)) == set(TASKS)
