"""Failures that a user can act on. The command line prints their message and no traceback."""


class MlAgentsError(Exception):
    """Base of every error that this package raises on purpose."""

    exit_status = 1


class InputError(MlAgentsError):
    """A file, flag or name is wrong. The message names it and says how to fix it."""

    exit_status = 2


class ConfigError(InputError):
    """A trainer config, curriculum or sampler file is wrong."""


class PlayerError(MlAgentsError):
    """An environment could not start, or failed and cannot be restarted."""


class EditorStoppedError(PlayerError):
    """The user left Play mode in the Unity editor."""


class BadDataError(MlAgentsError):
    """An environment sent what cannot be trained on, such as a NaN or a resized observation."""


class DivergedError(MlAgentsError):
    """A loss, gradient or action stopped being finite."""


class SaveError(MlAgentsError):
    """A checkpoint could not be written, as on a full disk."""


class ExportError(MlAgentsError):
    """A model could not be written, or disagrees with the policy that it came from."""


def describe_error(error: Exception) -> str:
    """Its message; for a failed file operation, without the error number."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error)
