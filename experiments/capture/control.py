"""Pausing and cancelling a run from another thread."""

from threading import Event

from optibench.core.devices import Clock

_GLANCE = 0.05  # seconds


class CancelledError(Exception):
    """Raised inside a run, at its next checkpoint."""


class PausedError(Exception):
    """The same; the run catches it, makes the bench safe, and calls `Control.await_resume`."""


class Control:
    def __init__(self) -> None:
        self._cancelled, self._going = Event(), Event()
        self._going.set()

    def pause(self) -> None:
        """After the scene at hand, park the mirror and wait."""
        self._going.clear()

    def resume(self) -> None:
        self._going.set()

    def cancel(self) -> None:
        """End the run after the scene at hand. It can be continued later."""
        self._cancelled.set()

    def checkpoint(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        if not self._going.is_set():
            raise PausedError

    def await_resume(self) -> None:
        while not self._going.wait(_GLANCE):
            if self._cancelled.is_set():
                raise CancelledError

    def sleep(self, seconds: float, clock: Clock) -> None:
        end = clock.now() + seconds
        while clock.now() < end:
            self.checkpoint()
            clock.sleep(_GLANCE)
