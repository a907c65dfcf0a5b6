"""Making every way out of a program pass through its clean-up. Python lets only the main thread handle signals."""

import atexit
import ctypes
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from math import inf
from types import FrameType

from optibench.core.errors import OptibenchError

_log = logging.getLogger(__name__)
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_GRACE_SECONDS = 10.0
_CONSOLE_CLOSED = 2  # Windows' event; those for logging off and shutting down follow it
_guarded: dict[Callable[[], None], threading.Thread] = {}
_signalled = -inf


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _close_for_other_threads() -> None:
    """No exception reaches them."""
    for close, opener in list(_guarded.items()):
        if opener is not threading.current_thread():
            try:
                close()
            except OptibenchError as error:
                _log.error("%s", error)


def _exit(number: int, frame: FrameType | None) -> None:
    """A session that ends sends two signals at once, and the second must not cut the first one's clean-up short."""
    global _signalled
    if time.monotonic() > _signalled + _GRACE_SECONDS:
        _signalled = time.monotonic()
        _close_for_other_threads()
        raise SystemExit(128 + number)


@cache
def _catch_console_closing() -> object:
    """Windows ends the process once this handler returns, which is before a handler of `signal` would run."""
    handler = None
    if sys.platform == "win32":

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint32)
        def handler(event: int) -> int:
            if event >= _CONSOLE_CLOSED:
                _close_for_other_threads()
            return 0

        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    return handler


def catch_termination() -> None:
    """Turn SIGTERM, SIGHUP and Ctrl-Break into `SystemExit`, unless the program handles or ignores them.

    Opening a bench does this. A program that opens it in another thread calls this in its main thread.
    """
    for number in _TERMINATING:
        if _in_main_thread() and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit)


@contextmanager
def on_every_exit(close: Callable[[], None]) -> Iterator[None]:
    """While this lasts, the end of the program calls `close`, also when a signal ends it."""
    catch_termination()
    _catch_console_closing()
    atexit.register(close)
    _guarded[close] = threading.current_thread()
    try:
        yield
    finally:
        del _guarded[close]
        atexit.unregister(close)
        for number in _TERMINATING:
            if _in_main_thread() and not _guarded and signal.getsignal(number) == _exit:
                signal.signal(number, signal.SIG_DFL)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block has ended. Their handlers are then as they were before it."""
    arrived: list[int] = []
    numbers = [n for n in (signal.SIGINT, *_TERMINATING) if _in_main_thread() and signal.getsignal(n) is not None]
    handlers = {n: signal.signal(n, lambda number, frame: arrived.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in dict.fromkeys(arrived):
            signal.raise_signal(number)
