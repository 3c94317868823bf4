"""Names, command lines and signals, where systems differ."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from mlagents_tf.core.commands import for_popen, split_command
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import folder_name, require_usable
from mlagents_tf.core.stopping import on_stop_signals
from tests.programs import started

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has this")


@pytest.mark.parametrize(
    ("platform", "text", "words"),
    [
        ("win32", r"C:\new\learn.exe --torch-device cpu", [r"C:\new\learn.exe", "--torch-device", "cpu"]),
        ("win32", r'"C:\a b\learn" --x="\\host\c d\"', [r"C:\a b\learn", "--x=\\\\host\\c d\\"]),
        ("win32", r"'C:\a b\learn' --cpu", [r"C:\a b\learn", "--cpu"]),
        ("win32", r"C:\O'Brien\#1&2\learn --cpu", [r"C:\O'Brien\#1&2\learn", "--cpu"]),
        ("linux", r"/a\ b/learn 'c d' #e", ["/a b/learn", "c d", "#e"]),
    ],
)
def test_a_command_is_split_as_its_system_writes_it(platform, text, words):
    assert split_command(text, platform) == words


@windows_only
def test_a_batch_files_arguments_stay_text(tmp_path):
    (script := tmp_path / "wrapper.bat").write_text(
        f'@"{sys.executable}" -c "import sys; print(sys.argv[1:])" %*'
    )
    words = [r"C:\R&D\Game", "a b", "c|d\\"]

    assert subprocess.check_output(for_popen([script, *words]), text=True) == f"{words}\n"


def test_names_that_some_system_takes_for_one_get_folders_of_their_own():
    names, taken = ["Walker", "walker", "WALKER", "wALKER", "Öl", "öl", "o\u0308l", "aux.v2", "CONIN$"], []
    for name in names:
        taken.append(folder_name(name, taken))

    assert taken[:2] == ["Walker", "%77alker"] and taken[-2:] == ["%61ux%2Ev2", "%43%4F%4E%49%4E%24"]
    assert len({each.lower() for each in taken}) == len(names)
    assert [unquote(each) for each in taken] == names
    assert [folder_name(name, taken) for name in names] == taken


def test_folders_that_an_earlier_release_made_on_linux_keep_their_names():
    names = ["Walker", "walker", "aux.v2"]

    assert [folder_name(name, names) for name in names] == names


@pytest.mark.parametrize("path", ["nul", "out/CON.onnx", "C:/a/com1 .txt/b", "out/a:b", "a?", "run./b", "a "])
def test_a_name_that_windows_would_misread_is_refused_there(path):
    require_usable(Path(path), "linux")
    with pytest.raises(InputError, match="Windows does not allow the name"):
        require_usable(Path(path), "win32")


@pytest.mark.parametrize("path", ["C:/a/../console.v2", "//host/share/.a/null", "//?/C:/a", "com10", "."])
def test_other_names_pass(path):
    assert require_usable(Path(path), "win32") is None


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGBREAK" if sys.platform == "win32" else "SIGHUP"])
def test_each_request_to_stop_is_handled_only_inside_the_block(name):
    number, calls = getattr(signal, name), []
    earlier = signal.signal(number, lambda *_: calls.append("outside"))
    try:
        with on_stop_signals(lambda: calls.append("inside")):
            signal.raise_signal(number)
        signal.raise_signal(number)
    finally:
        signal.signal(number, earlier)

    assert calls == ["inside", "outside"]


CLOSED_CONSOLE = """
import ctypes, os, threading, time
from mlagents_tf.core.stopping import on_stop_signals

def close():  # As Windows does: the handlers run on a new thread, and then the process ends.
    ctypes.windll.kernelbase.CtrlRoutine(2)
    os._exit(3)

stop = threading.Event()
with on_stop_signals(stop.set):
    threading.Thread(target=close).start()
    while not stop.is_set():
        time.sleep(0.01)
    time.sleep(0.3)
    print("saved", flush=True)
"""


@windows_only
def test_a_closed_console_waits_for_the_save():
    with started([sys.executable, "-c", CLOSED_CONSOLE]) as process:
        assert process.communicate(timeout=60)[0] == "saved\n"


def test_a_printed_path_keeps_its_script_in_a_pipe(tmp_path):
    command = [
        sys.executable,
        "-m",
        "mlagents_tf",
        "player",
        "reach",
        "--behavior",
        "跳ぶ",
        "--out",
        tmp_path,
    ]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONIOENCODING"}

    with started(command, env=environment) as process:
        assert process.communicate()[0] == f"{tmp_path / '跳ぶ'}\n"
