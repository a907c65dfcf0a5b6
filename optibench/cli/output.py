"""Results on standard output; progress on standard error."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from optibench.core.types import Progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]


def emit(as_json: bool, result: Mapping[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        for line in lines:  # a name from a file must not steer the terminal
            print("".join(letter if letter.isprintable() else " " for letter in line))


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each task that is reported."""
    import logging

    from rich import progress
    from rich.console import Console
    from rich.logging import RichHandler

    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    bars = progress.Progress(progress.TextColumn("{task.description}", markup=False), *columns, console=console)
    tasks: dict[str, progress.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task)
        elif not done:  # it has begun again
            bars.reset(tasks[task], total=total)
        bars.update(tasks[task], completed=done, total=total)

    log, handler = (
        logging.getLogger("optibench"),
        RichHandler(console=console, show_time=False, show_path=False),
    )
    log.addHandler(handler)
    try:
        yield report
    except BaseException:
        bars.live.transient = True  # so that the error stands alone
        bars.live.stop()
        raise
    else:
        if tasks:
            bars.stop()
    finally:
        log.removeHandler(handler)
