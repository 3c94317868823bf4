"""Install the official trainers, each in its own virtual environment, and print their programs.

They live under PEERS_DIR (default: ~/.cache/mlagents-tf-peers). The PyTorch one takes about 7 GB.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock


class Peer(NamedTuple):
    release: str
    python: str
    installs: tuple[str, ...]
    """The arguments of each `pip install`, in order."""


PEERS = {
    "legacy": Peer(
        "0.15.1",
        "3.7",
        (
            "mlagents==0.15.1 tensorflow==1.15.5 protobuf==3.20.3 numpy<1.19 h5py<3 "
            "tf2onnx==1.5.5 onnx==1.6.0",
        ),
    ),
    # 1.1.0 refuses Python after 3.10.12, needs pkg_resources, and cannot export with PyTorch after 2.8.
    "torch": Peer(
        "1.1.0",
        "3.10",
        (
            "torch==2.8.0 numpy==1.23.5 setuptools<70",
            "--ignore-requires-python mlagents==1.1.0 torch==2.8.0 setuptools<70",
        ),
    ),
}


def install(name: str) -> Path:
    """The peer's `mlagents-learn`, installed first if need be."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("PEERS_DIR") or cache / "mlagents-tf-peers").expanduser().absolute()
    root.mkdir(parents=True, exist_ok=True)
    folder = root / name
    with FileLock(root / f"{name}.lock"):
        if not (folder / ".ready").exists():
            _build(PEERS[name], folder)
            (folder / ".ready").touch()
    return folder / "bin" / "mlagents-learn"


def _build(peer: Peer, folder: Path) -> None:
    print(f"Installing ML-Agents {peer.release} in {folder}", file=sys.stderr)
    pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    commands = [[_find_python(peer), "-m", "venv", "--clear", str(folder)]]
    commands += [[*pip, *words.split()] for words in ("--upgrade pip wheel", *peer.installs)]
    for command in commands:
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise SystemExit(f"ML-Agents {peer.release} was not installed: `{' '.join(command)}` failed.")


def _find_python(peer: Peer) -> str:
    # pyenv's own folders come first: its shims are on the PATH even for versions that are not selected.
    roots = [os.environ.get("PYENV_ROOT") or str(Path.home() / ".pyenv")]
    if shutil.which("pyenv"):
        roots.append(subprocess.run(["pyenv", "root"], capture_output=True, text=True).stdout.strip())
    installed = (
        str(path) for root in roots for path in Path(root).glob(f"versions/{peer.python}.*/bin/python")
    )
    found = next(installed, None) or shutil.which(f"python{peer.python}")
    if found is None:
        raise SystemExit(
            f"ML-Agents {peer.release} needs Python {peer.python}. "
            f"Put python{peer.python} on the PATH, or run: pyenv install {peer.python}"
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PEER", help=f"{' or '.join(PEERS)} (default: both)")
    names = parser.parse_args().names or list(PEERS)
    for name in set(names) - set(PEERS):
        parser.error(f"there is no peer {name!r}: use {' or '.join(PEERS)}")
    for name in names:
        print(install(name))


if __name__ == "__main__":
    main()
