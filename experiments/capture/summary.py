"""The one page that says what became of a run. It holds no picture."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from optibench.core.pages import render
from optibench.core.storage.run import Event, Run

_QUIET = ("reference",)
_MOST_LINES = 40


def summary_page(run: Path) -> Path:
    return run.with_name(f"{run.name}.summary.html")


def write_summary(run: Run) -> None:
    """The run's own log holds all of it, so a disk that has no room for the page stops nothing."""
    events, summary = run.events(), run.summary()
    told = [event for event in events if event.kind not in _QUIET]
    references = [event for event in events if np.isfinite(event.likeness)]
    page = render(
        Path(__file__).with_name("summary.html"),
        run=run,
        summary=summary,
        conditions=[entry | _figures(run, index) for index, entry in enumerate(summary["conditions"])],
        events=told[-_MOST_LINES:],
        earlier=max(len(told) - _MOST_LINES, 0),
        drift=_drift(references) if references else None,
        clock=lambda event: f"{datetime.fromtimestamp(event.unix_time_s):%a %H:%M:%S}",
    )
    with suppress(OSError):  # in place, so that on a full disk it gets the room of the last one
        summary_page(run.path).write_text(page, encoding="utf-8")


def _figures(run: Run, index: int) -> dict[str, Any]:
    records = run.slots(index).records("saturated", "lost", "mismatch", "attempt")
    worst = {name: records[name][np.isfinite(records[name])] for name in ("saturated", "lost", "mismatch")}
    return {name: float(values.max()) if len(values) else None for name, values in worst.items()} | {
        "retaken": int((records["attempt"] > 1).sum()),
        "exposure": run.conditions[index].exposure,
    }


def _drift(references: list[Event]) -> dict[str, Any]:
    """Each reference as a point from 0 to 1, across by time and down by how unlike the intended PSF it is."""
    times, least = [event.unix_time_s for event in references], min(0.95, *(event.likeness for event in references))
    span = max(times[-1] - times[0], 1e-3)
    points = [((e.unix_time_s - times[0]) / span, (1 - e.likeness) / (1 - least), e) for e in references]
    return {"points": points, "least": least}
