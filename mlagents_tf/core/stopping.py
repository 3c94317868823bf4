"""The signals that ask a program to stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def on_stop_signals(handle: Callable[[], None]) -> Iterator[None]:
    """Inside the block, Ctrl-C, Ctrl-Break, SIGTERM and a closed terminal call `handle`.

    Only on the main thread. On Windows that thread must not wait without a timeout, or it sees no signal.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if sys.platform == "win32":
                numbers.append(signal.SIGBREAK)
            elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` has it.
                numbers.append(signal.SIGHUP)
            for number in numbers:
                earlier = signal.signal(number, lambda *_: handle())
                stack.callback(signal.signal, number, earlier or signal.SIG_DFL)
            if sys.platform == "win32":
                stack.enter_context(_closing_as_ctrl_break())
        yield


if sys.platform == "win32":
    import ctypes

    import win32con

    _CLOSINGS = (win32con.CTRL_CLOSE_EVENT, win32con.CTRL_LOGOFF_EVENT, win32con.CTRL_SHUTDOWN_EVENT)

    @contextmanager
    def _closing_as_ctrl_break() -> Iterator[None]:
        """Windows ends a process as soon as its handler for a closed console returns, so this one waits."""
        ended = threading.Event()

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)
        def on_event(event: int) -> bool:  # On a thread that Windows starts.
            if event not in _CLOSINGS:
                return False
            signal.raise_signal(signal.SIGBREAK)
            return ended.wait()

        # pywin32's would keep the GIL while it waits for a running handler, which needs the GIL to return.
        set_handler = ctypes.windll.kernel32.SetConsoleCtrlHandler
        set_handler(on_event, True)
        try:
            yield
        finally:
            ended.set()
            set_handler(on_event, False)
