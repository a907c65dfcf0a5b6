"""The inside of a worker process, which imports no Qt.

Jobs run one at a time in its main thread, so Stop reaches them as Ctrl-C reaches a command: inside any wait or loop,
and through the same clean-up. However the window goes away, its pipe closes, and the bench is closed with it.
"""

import logging
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from math import inf
from multiprocessing.connection import Connection
from queue import SimpleQueue
from time import monotonic, sleep
from typing import Any, Literal, NamedTuple

from optibench.core.descent import cores_for_torch
from optibench.core.errors import DeviceError, OptibenchError
from optibench.core.operator import Request
from optibench.workflows.lab.session import Session

Job = Callable[[Session], Any]
Order = Job | Literal["stop", "done", "pause", "continue"]
"""`done` answers a `Request`."""
_PROGRESS_EVERY, _POSTURE_EVERY = 0.05, 0.25  # seconds
_SIGNAL_SECONDS = 0.02  # in which Python has handled one, if it can
_GLANCE = 0.05  # on Windows no signal ends a wait for another thread


class Step(NamedTuple):
    task: str
    done: int
    total: int


class Line(NamedTuple):
    """Of the log. `details` are the traceback of an error that nobody expected."""

    level: int
    text: str
    details: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Line":
        if isinstance(error, OptibenchError | OSError):
            return cls(logging.ERROR, str(error))
        text = f"optibench failed with {error!r}; please report this, with the log"
        return cls(logging.ERROR, text, "".join(traceback.format_exception(error)))


class Ending(NamedTuple):
    """Of a job, or of the worker's start. `broken` is a device that has to be connected again."""

    how: Literal["ready", "done", "stopped", "failed"]
    value: Any = None
    broken: bool = False


class Telling(logging.Handler):
    def __init__(self, tell: Callable[[Line], None]) -> None:
        super().__init__(logging.INFO)
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell(Line(record.levelno, record.getMessage()))


class _Server:
    def __init__(self, orders: Connection, news: Connection) -> None:
        self._orders, self._news = orders, news
        self._jobs, self._outbox = SimpleQueue[Job | None](), SimpleQueue[bytes]()
        self._answered, self._stopping, self._running = threading.Event(), False, False
        self._told = "", -inf
        self._session = Session(self._progress, self._ask, self._tell)

    def serve(self) -> None:
        signal.signal(signal.SIGINT, lambda number, frame: self._check())
        sys.unraisablehook = self._unraisable
        logging.getLogger("optibench").addHandler(Telling(self._tell))
        sender = threading.Thread(target=self._send, daemon=True)  # so that no Stop cuts a message short
        sender.start()
        for duty in (self._listen, self._watch):
            threading.Thread(target=duty, daemon=True).start()
        self._tell(Ending("ready"))
        try:
            for job in iter(self._jobs.get, None):
                ending = self._run(job)
                self._session.report()
                self._tell(ending)
        finally:
            try:
                self._session.close()
            except DeviceError as fault:
                print(f"optibench: {fault}", file=sys.stderr)
                self._tell(Line.of(fault))
            self._outbox.put(b"")
            sender.join()

    def _run(self, job: Job) -> Ending:
        try:
            try:
                self._running = True
                self._check()
                return Ending("done", job(self._session))
            finally:
                self._running = False
        except KeyboardInterrupt:
            return Ending("stopped")
        except Exception as error:
            line = Line.of(error)
            doubtful = line.details or isinstance(error, DeviceError) or isinstance(error.__cause__, DeviceError)
            return Ending("failed", line, bool(doubtful) and self._session.after_fault())

    def _check(self) -> None:
        """End the job if that was asked for. The mirror is parked first, since a clean-up may take its time."""
        if self._stopping and self._running:
            self._running = False
            self._session.park()
            raise KeyboardInterrupt

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                match order := self._orders.recv():
                    case "stop":
                        self._stop()
                    case "done":
                        self._answered.set()
                    case "pause" | "continue":
                        self._session.pause(order == "pause")
                    case _:  # the window sends a job only once the last has ended
                        self._stopping = False
                        self._jobs.put(order)
        self._stop()
        self._jobs.put(None)

    def _stop(self) -> None:
        """A signal waits for a library's call to return. The mirror and the shutter do not."""
        self._stopping = True
        _interrupt()
        sleep(_SIGNAL_SECONDS)
        if self._running:
            self._session.park()
            self._session.shut()

    def _unraisable(self, dropped: Any) -> None:
        """Python drops an exception that is raised inside a finaliser, so Stop is sent again."""
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            threading.Timer(_SIGNAL_SECONDS, _interrupt).start()
            self._running = True
        else:
            sys.__unraisablehook__(dropped)

    def _watch(self) -> None:
        """A job may park the mirror and then wait for hours. Telling that touches no device."""
        while True:
            sleep(_POSTURE_EVERY)
            self._session.report()

    def _send(self) -> None:
        with suppress(OSError):
            for message in iter(self._outbox.get, b""):
                self._news.send_bytes(message)

    def _tell(self, news: object) -> None:
        self._outbox.put(pickle.dumps(news, pickle.HIGHEST_PROTOCOL))

    def _progress(self, task: str, done: int, total: int) -> None:
        if task != self._told[0] or done == total or monotonic() > self._told[1] + _PROGRESS_EVERY:
            self._told = task, monotonic()
            self._tell(Step(task, done, total))

    def _ask(self, request: Request) -> None:
        self._answered.clear()
        self._tell(request)
        while not self._answered.wait(_GLANCE):
            pass


def _interrupt() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def serve(orders: Connection, news: Connection) -> None:
    with cores_for_torch():
        _Server(orders, news).serve()
