"""From whatever a script passes as `env` to an environment. Only what is made here is closed here."""

import copy
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.checked import METHODS, checked
from mlagents_tf.envs.make import make_env

_EXPECTED = (
    "a name such as 'gym:CartPole-v1', a gymnasium.Env, an Environment, or a function that returns one of "
    "these two"
)


def _is_gym(source: Any) -> bool:
    gymnasium = sys.modules.get("gymnasium")  # Whoever has such an environment has imported it.
    return gymnasium is not None and isinstance(source, gymnasium.Env)


def _is_environment(source: Any) -> bool:
    return not isinstance(source, type) and all(callable(getattr(source, name, None)) for name in METHODS)


def _is_factory(source: Any) -> bool:
    return callable(source) and not _is_gym(source) and not _is_environment(source)


def _refusal(name: str, source: Any, expected: str = _EXPECTED) -> InputError:
    hint = ""
    if hasattr(source, "num_envs"):
        hint = " In place of a vector environment, pass a list of the functions that make its copies."
    elif hasattr(source, "observation_space"):
        hint = " It has spaces, but does not subclass gymnasium.Env."
    elif missing := [each for each in METHODS if not callable(getattr(source, each, None))]:
        hint = f" An Environment also needs {' and '.join(missing)}." * (len(missing) < len(METHODS))
    return InputError(f"{arguments.wrong(name, source, expected)}{hint}")


def env_source(name: str, source: Any) -> Any:
    """The argument `name` as `EnvOpener.open` takes it. Raises InputError, and starts nothing."""
    if source is None or _is_gym(source) or _is_environment(source):
        return source
    if arguments.is_path(source):
        arguments.path(name, source, _EXPECTED)
        return os.fspath(source)
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium and isinstance(source, gymnasium.vector.SyncVectorEnv):
        return list(source.envs)
    if isinstance(source, list | tuple) and source:
        for index, each in enumerate(source):
            if not _is_gym(each) and not _is_factory(each):
                raise _refusal(f"{name}[{index}]", each, "a gymnasium.Env, or a function that returns one")
        return [env_source(f"{name}[{index}]", each) for index, each in enumerate(source)]
    if not _is_factory(source) or source is Environment:
        raise _refusal(name, source)
    try:
        inspect.signature(source).bind()
    except TypeError as error:
        raise InputError(f"`{name}` is called with no arguments: {error}. Wrap it in a lambda.") from None
    except ValueError:  # Some built-in functions have no signature.
        pass
    return source


class EnvOpener:
    """Never lets two agents, or training and an evaluation, step one object: the later one gets a copy.

    Args:
        sections: the config's behaviors. If there is only one, a Gymnasium object takes its name.
    """

    def __init__(self, sections: Sequence[str] = ()) -> None:
        self._sections = sections
        self._in_use: dict[int, Any] = {}

    @contextmanager
    def open(
        self, source: Any, settings: EnvSettings, engine: EngineSettings, log_dir: Path | None = None
    ) -> Iterator[Environment]:
        """`source` is from `env_source`. A list gives an agent for each entry, and else `num_envs` counts."""
        with ExitStack() as stack:
            if source is None or isinstance(source, str):
                made = make_env(source, seed=settings.seed, settings=settings, engine=engine, log_dir=log_dir)
                yield stack.enter_context(closing(made))
                return
            first, *others = source if isinstance(source, list) else [source] * settings.num_envs
            copies = [self._take(first, stack)]
            if not _is_gym(copies[0]) and not isinstance(source, list):
                yield checked(copies[0])
                return
            copies += [self._take(each, stack) for each in others]
            if not all(map(_is_gym, copies)):
                raise InputError("Each function in a list of environments must return a gymnasium.Env.")
            from mlagents_tf.envs.gymnasium import GymEnvironment, behavior_name

            name = self._sections[0] if len(self._sections) == 1 else behavior_name(copies[0])
            yield GymEnvironment(copies, name, settings.seed)

    def _take(self, source: Any, stack: ExitStack) -> Any:
        is_ours = _is_factory(source)
        env = source() if is_ours else source
        if not _is_gym(env) and not _is_environment(env):
            raise _refusal(
                "what the environment's factory returned", env, "a gymnasium.Env or an Environment"
            )
        if id(_innermost(env)) in self._in_use:
            env, is_ours = _copied(env), True
        if is_ours and hasattr(env, "close"):
            stack.callback(env.close)
        self._in_use[key := id(_innermost(env))] = env
        stack.callback(self._in_use.pop, key)
        return env


def _innermost(env: Any) -> Any:
    return env.unwrapped if _is_gym(env) else env


def _copied(env: Any) -> Any:
    problem = f"{type(_innermost(env)).__name__} is in use, and cannot be copied"
    remedy = "Pass a function that makes a new one each time."
    if not _is_gym(env):  # It may stand for a process or a connection, which a copy would share.
        raise InputError(f"{problem}. {remedy}")
    try:
        return copy.deepcopy(env)
    except Exception as error:  # Whatever the objects inside it raise.
        raise InputError(f"{problem} ({error}). {remedy}") from error
