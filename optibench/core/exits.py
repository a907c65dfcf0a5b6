"""Making every way out of a program pass through its clean-up. Python lets only the main thread handle signals."""

import atexit
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_guarded: list[Callable[[], None]] = []


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _exit(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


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
    atexit.register(close)
    _guarded.append(close)
    try:
        yield
    finally:
        _guarded.remove(close)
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
