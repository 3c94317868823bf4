"""Holding files open as another program would. Other systems are made to refuse what Windows refuses."""

import os
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from mlagents_tf.core import held


@contextmanager
def holding(*paths, exclusive=False, patience=0.0):
    """`exclusive` keeps out readers too. Yields a function that lets go early."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(held, "PATIENCE_SECONDS", patience)
        patch.setattr(held, "_still_held", set())
        if sys.platform == "win32":
            import win32file

            shared = 0 if exclusive else win32file.FILE_SHARE_READ
            for path in paths:
                arguments = win32file.GENERIC_READ, shared, None, win32file.OPEN_EXISTING, 0, None
                stack.enter_context(closing(win32file.CreateFile(str(path), *arguments)))
        else:
            names = {Path(path).absolute() for path in paths}
            stack.callback(names.clear)
            patch.setattr(os, "replace", _refusing(os.replace, names, with_folders=True))
            patch.setattr(os, "unlink", _refusing(os.unlink, names))
            if exclusive:
                patch.setattr(Path, "open", _refusing(Path.open, names))
        yield stack.close


def _refusing(call, names, with_folders=False):
    pinned = {folder for name in names for folder in name.parents} if with_folders else set()

    def refuse(*arguments, **options):
        paths = {each.absolute() for each in arguments if isinstance(each, Path)}
        if names and paths & (names | pinned):
            raise PermissionError(13, "Permission denied", str(arguments[0]))
        return call(*arguments, **options)

    return refuse
