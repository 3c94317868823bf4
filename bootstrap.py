"""Sets the project up in `.venv` and runs one of its jobs. It needs only Python, on any system.

  python bootstrap.py train       train recurrent SAC on a built-in memory task, and print where the model is
  python bootstrap.py test        run the tests
  python bootstrap.py test-slow   run those marked slow, such as every recorded case on the compiled engine
  python bootstrap.py lint        check style, types and the import layers
  python bootstrap.py install     only install

Further arguments go to the trainer or to pytest. The variable VENV names another folder than `.venv`.
"""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
BIN = VENV / ("Scripts" if sys.platform == "win32" else "bin")
_ENDING = ".exe" if sys.platform == "win32" else ""
PYTHON = BIN / f"python{_ENDING}"

_PYTEST = "python -m pytest -q -n auto --maxprocesses 4 --dist worksteal -m"
_TRAIN = "train configs/recall-sac.yaml --env task:recall --run-id quickstart --seed 1 --force"
JOBS = {
    "train": (".", [f"python -m mlagents_tf {_TRAIN}"]),
    "test": (".[dev]", [f"{_PYTEST} 'not slow'"]),
    "test-slow": (".[dev]", [f"{_PYTEST} slow"]),
    "lint": (".[dev]", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "install": (".", []),
}
"""What each installs, and the commands that it then runs from the environment."""


def run(*command: object) -> int:
    """The program gets the terminal's Ctrl-C too, and may take its time to save."""
    with subprocess.Popen([str(word) for word in command], cwd=ROOT) as program:
        for name in {"SIGINT", "SIGBREAK"} & set(dir(signal)):
            signal.signal(getattr(signal, name), lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    return program.returncode


def install(target: str) -> None:
    """Unless `setup.py`, as it now is, has been installed with these extras."""
    digest = hashlib.sha256((ROOT / "setup.py").read_bytes()).hexdigest()
    stamps = [VENV / ".installed", *([VENV / ".installed-dev"] if target != "." else [])]
    if PYTHON.exists() and stamps[-1].exists() and stamps[-1].read_text("ascii") == digest:
        return
    print(f"Installing in {VENV}. The first time, this takes some minutes.", file=sys.stderr, flush=True)
    has_pip = any(BIN.glob("pip*"))  # Also missing after an attempt that failed.
    if not (PYTHON.exists() and has_pip) and run(sys.executable, "-m", "venv", VENV):
        sys.exit(f"Could not make {VENV}. On Debian and Ubuntu, install the package python3-venv.")
    if run(PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", target):
        sys.exit(
            "The installation failed, as pip says above. TensorFlow needs 64-bit Python on Linux, on Windows "
            "with an x86 processor, or on a Mac with Apple silicon, and may lack the newest Python. "
            f"To try another Python, delete {VENV} first."
        )
    # pip would compile on one core. Some packages ship files that do not compile, which it ignores too.
    run(
        PYTHON,
        "-W",
        "ignore",
        "-m",
        "compileall",
        "-qq",
        "-j0",
        "-x",
        r"[\\/]tests[\\/]",
        VENV,
        "mlagents_tf",
    )
    for stamp in stamps:
        stamp.write_text(digest, "ascii")


def main() -> int:
    job, *arguments = sys.argv[1:] or [""]
    if job not in JOBS:
        print(__doc__, file=sys.stderr)
        return 0 if job in ("-h", "--help") else 2
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"This is Python {sys.version.split()[0]}. Run bootstrap.py with Python 3.11 or later.")
    target, commands = JOBS[job]
    install(target)
    for program, *words in map(shlex.split, commands):
        if status := run(BIN / f"{program}{_ENDING}", *words, *arguments):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
