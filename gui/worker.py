"""A worker process, as the window sees it."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from optibench.core.types import T
from optibench.gui.serving import Ending, Job, Line, Order, serve
from optibench.workflows.lab.session import Session

_PATIENCE = 60.0  # seconds for a bench to close, before its process is killed


@dataclass
class _Ticket:
    key: object
    job: Job
    then: Callable[[Any], object] | None
    after: Callable[[], object] | None
    title: str
    stoppable: bool


class Worker(QObject):
    """It does one job at a time, and starts with its first. A job that waits gives way to a newer of its function.

    `told` carries all that the process says, but for a job's end.
    """

    told = pyqtSignal(object)
    changed = pyqtSignal()
    failed = pyqtSignal(object, bool)
    died = pyqtSignal()
    _heard = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.process: BaseProcess | None = None
        self._orders: Connection | None = None
        self._waiting: dict[object, _Ticket] = {}
        self._current: _Ticket | None = None
        self._ready = self.stopping = False
        self._heard.connect(self._hear)

    @property
    def doing(self) -> str:
        """The title of a job that is under way or waits, if one has a title."""
        return next((each.title for each in self._tickets if each.title), "")

    @property
    def at_stake(self) -> str:
        """The same, if Stop would end it."""
        return next((each.title for each in self._tickets if each.title and each.stoppable), "")

    @property
    def _tickets(self) -> list[_Ticket]:
        return [ticket for ticket in (self._current, *self._waiting.values()) if ticket]

    @property
    def idle(self) -> bool:
        return not self._tickets

    def has(self, function: object) -> bool:
        """Whether a job of this function is under way or waits."""
        return any(ticket.key is function for ticket in self._tickets)

    def submit(
        self,
        job: Callable[[Session], T],
        then: Callable[[T], object] | None = None,
        *,
        after: Callable[[], object] | None = None,
        title: str = "",
        stoppable: bool = True,
    ) -> None:
        """`then` gets the result, and `after` is called however it ends. A job with a title is a long one."""
        self._queue(_Ticket(getattr(job, "func", job), job, then, after, title, stoppable))

    def call(self, function: "partial[T]", then: Callable[[T], object]) -> None:
        """For what needs no session."""
        self._queue(_Ticket(function.func, partial(_without_session, function), then, None, "", True))

    def forget(self, function: object) -> None:
        """Stop the jobs of one function, whose result is no longer wanted."""
        self._stop(lambda ticket: ticket.key is function)

    def stop(self) -> None:
        self._stop(lambda ticket: ticket.stoppable)

    def order(self, order: Order) -> None:
        if self._orders:
            with suppress(OSError):  # its death is on the way here
                self._orders.send(order)

    def start(self) -> None:
        if self.process is None:
            os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # idle threads that spin starve the other workers
            context = get_context("spawn")
            (orders, self._orders), (news, told) = context.Pipe(False), context.Pipe(False)
            self.process = context.Process(target=serve, args=(orders, told), name="optibench worker")
            self.process.start()
            orders.close()
            told.close()
            threading.Thread(target=self._read, args=(self.process, news), daemon=True).start()

    def hang_up(self) -> None:
        """The process stops its job, closes its bench and ends."""
        self._waiting, self._current = {}, None
        if self._orders:
            self._orders.close()
            self._orders = None
        if self.process and not self._ready:
            self.process.kill()

    def join(self) -> None:
        if process := self.process:
            process.join(_PATIENCE)
            if process.is_alive():
                process.kill()
                self.told.emit(Line(logging.ERROR, "a device hangs, so the mirror may not be parked; switch it off"))

    def _queue(self, ticket: _Ticket) -> None:
        self._waiting[ticket.key] = ticket
        self.start()
        self._next()
        if ticket.title:
            self.changed.emit()

    def _stop(self, chosen: Callable[[_Ticket], bool]) -> None:
        dropped = [self._waiting.pop(key) for key, ticket in list(self._waiting.items()) if chosen(ticket)]
        if self._current and chosen(self._current) and not self.stopping:
            self.stopping = True
            self.order("stop")
        self._end(dropped)

    def _next(self) -> None:
        if self._ready and self._waiting and not self._current:
            self._current, self.stopping = self._waiting.pop(next(iter(self._waiting))), False
            self.order(self._current.job)

    def _read(self, process: BaseProcess, news: Connection) -> None:
        with news, suppress(EOFError, OSError):
            while True:
                self._heard.emit(process, news.recv())
        self._heard.emit(process, None)

    def _hear(self, process: BaseProcess, news: object) -> None:
        if news is None:
            self._bury(process)
        elif not isinstance(news, Ending):
            self.told.emit(news)
        else:
            ticket, self._current, self._ready = self._current, None, True
            try:
                if ticket and news.how == "failed":
                    self.failed.emit(news.value, news.broken)
                elif ticket and ticket.then and news.how == "done" and (ticket.title or not self.stopping):
                    ticket.then(news.value)
            finally:
                self._end([ticket] if ticket else [])
                self._next()

    def _bury(self, process: BaseProcess) -> None:
        process.join()
        lost = self._tickets
        unasked, self.process, self._ready = self._orders is not None, None, False
        self.hang_up()
        self._end(lost)
        if unasked:
            self.told.emit(Line(logging.ERROR, f"a worker process ended by itself, with status {process.exitcode}"))
            self.died.emit()

    def _end(self, tickets: list[_Ticket]) -> None:
        for ticket in tickets:
            if ticket.after:
                ticket.after()
        if any(ticket.title for ticket in tickets):
            self.changed.emit()


def _without_session(function: Callable[[], T], session: Session) -> T:
    return function()
