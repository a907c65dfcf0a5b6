"""`optibench init` and `gui`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from optibench.cli.output import Json, emit

BenchFile = Annotated[Path, Option("--bench", help="The bench.toml.")]
Scenes = Annotated[Path | None, Option(help="A folder of photos; by default five public-domain ones.")]


def gui(bench: Annotated[Path | None, Argument(help="A bench.toml; without one, the window asks.")] = None) -> None:
    """Open the lab window."""
    from optibench.drivers import extras

    extras.require("gui", "the lab window")
    from optibench.gui.app import run

    raise Exit(run(bench))


def init(
    folder: Annotated[Path, Argument(help="Where to write. No file is overwritten.")],
    scenes: Scenes = None,
    as_json: Json = False,
) -> None:
    """Write a simulated bench, a plan and a lens that run as they are."""
    from optibench.workflows import init

    written = [str(path) for path in init.init(folder, scenes)]
    steps = ["calibrate --bench bench.toml", "capture plan.toml --out run.h5", "report run.h5"]
    lines = [f"Wrote {', '.join(written)}. Next, in that folder:", *(f"  optibench {step}" for step in steps)]
    emit(as_json, {"files": written}, lines)
