"""`train`."""

import inspect
from collections.abc import Iterable
from typing import Any, Literal

from mlagents_tf.api.configs import AnyPath, ConfigLike, Overrides, as_config
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.opening import env_source
from mlagents_tf.run import training
from mlagents_tf.run.hooks import HOOKS, Callback
from mlagents_tf.run.options import RunResult


def train(
    config: ConfigLike,
    env: Any = None,
    *,
    run_dir: AnyPath | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    engine: Literal["feed", "compiled"] = "compiled",
    cpu: bool = False,
    lesson: int = 0,
    save_freq: int | None = None,
    overrides: Overrides = (),
    callbacks: Callback | Iterable[Callback] | None = (),
    eval_env: Any = None,
    raise_on_interrupt: bool = False,
) -> RunResult:
    """Train every behavior of an environment, then save and export each.

    Args:
        config: a path, a dictionary, or what `load_config` returns. None means the default settings, or in
            a resume the run's own.
        env: a name for `make_env`; a `gymnasium.Env` or an `Environment`, which the caller closes; a function
            that makes either; or a list of Gymnasium environments or functions, one for each agent. By
            default the config's `env_path`, and without that the Unity editor.
        run_dir: by default the config's `results_dir` and `run_id`.
        seed: by default the config's; without that a resumed run's own, or else a random one.
        resume: continue the run in `run_dir`.
        force: overwrite the run in `run_dir`.
        engine: `compiled` runs updates with XLA, and `feed` op by op.
        cpu: never use a GPU.
        lesson: the lesson that every curriculum starts in.
        save_freq: also save after every so many steps of the scene.
        overrides: settings that beat the config's, such as `{"max_steps": 1000}`.
        callbacks: instances of `Callback`.
        eval_env: where evaluations are played, in any form that `env` takes. By default another like `env`.
        raise_on_interrupt: after Ctrl-C or another signal to stop, save and then raise KeyboardInterrupt,
            so that a loop over several runs ends too. Otherwise the result is only marked `interrupted`.

    Raises:
        InputError: an argument or the config is wrong.
        MlAgentsError: after saving what there is to save. So is whatever a callback or `env` raises.
    """
    raises = arguments.flag("raise_on_interrupt", raise_on_interrupt)
    result = training.train(
        as_config(config, overrides),
        env_source("env", env),
        run_dir=arguments.optional_path("run_dir", run_dir),
        seed=arguments.optional_whole("seed", seed, -1),
        resume=arguments.flag("resume", resume),
        force=arguments.flag("force", force),
        engine=engine,
        cpu=arguments.flag("cpu", cpu),
        lesson=arguments.whole("lesson", lesson),
        save_freq=arguments.optional_whole("save_freq", save_freq, 1),
        callbacks=_callbacks(callbacks),
        eval_env=env_source("eval_env", eval_env),
    )
    if raises and result.stop_reason == "signal":
        raise KeyboardInterrupt
    return result


def _callbacks(given: Any) -> list[Callback]:
    """A hook of the wrong signature is refused now, and not after hours of training."""
    if given is None or isinstance(given, Callback):
        given = [given] if given is not None else []
    callbacks = arguments.items("callbacks", given, "a list of instances of Callback")
    for index, callback in enumerate(callbacks):
        arguments.instance(f"callbacks[{index}]", callback, Callback, "an instance of a subclass of Callback")
        for hook in HOOKS:
            names = list(inspect.signature(getattr(Callback, hook)).parameters)
            try:
                inspect.signature(getattr(callback, hook)).bind(*names[1:])
            except TypeError:
                raise InputError(
                    f"{type(callback).__name__}.{hook} must be a method that takes ({', '.join(names)})."
                ) from None
    return callbacks
