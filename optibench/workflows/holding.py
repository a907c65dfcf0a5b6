"""Keeping a shape on the mirror."""

from math import inf

from optibench.core.bench import Bench
from optibench.core.devices import Clock

_WATCH_SECONDS = 1.0


def hold(bench: Bench, seconds: float | None = None) -> None:
    """Wait for so much real time, or for ever. A mirror that is unplugged or overheats ends the wait with its error.

    A lens that is loaded is kept from creeping.
    """
    clock = Clock()
    end = clock.now() + (inf if seconds is None else seconds)
    while (left := end - clock.now()) > 0:
        clock.sleep(min(left, _WATCH_SECONDS))
        bench.mirror.status()
        if bench.has_lens:
            bench.trim()
