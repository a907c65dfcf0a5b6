"""`optibench demo` and `info`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optibench.cli.bench import Scenes
from optibench.cli.lens import Wavelength
from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.reading import LensReader, reads_lens
from optibench.core.errors import InputError
from optibench.workflows.words import run_lines

RunFile = Annotated[Path, Argument(help="A run's HDF5 file.")]
NoCaptions = Annotated[bool, Option("--no-captions", help="Leave the captions out; the demo then downloads nothing.")]
Captioner = Annotated[str | None, Option(help="A Hugging Face captioner, or a design's folder; by default SmolVLM.")]


def caption_keys(name: str | None, no_captions: bool) -> dict[str, Any]:
    """What the two options change of an evaluation's settings."""
    return {"captioner": ""} if no_captions else {"captioner": name} if name else {}


@reads_lens
def demo(
    read: LensReader,
    out: Annotated[Path, Option(help="The folder for report.html and the run.")],
    scenes: Scenes = None,
    first_scenes: Annotated[int, Option(min=1, help="How many photos of the folder to take.")] = 8,
    lens: Annotated[Path | None, Option(help="A lens file; by default one that hides a face from the eye.")] = None,
    no_captions: NoCaptions = False,
    captioner: Captioner = None,
    wavelength: Wavelength = None,
    as_json: Json = False,
) -> None:
    """The whole job on the simulated bench: calibrate, load a lens, capture, attack, caption and report."""
    if lens is None and any(read.stated.values()):
        raise InputError("conventions describe a lens file; give it with --lens")
    chosen = read(lens, wavelength=wavelength) if lens else None
    from optibench.workflows import demo

    with progress_bars() as progress:
        changes = caption_keys(captioner, no_captions)
        summary = demo.demo(out, scenes=scenes, first_scenes=first_scenes, lens=chosen, progress=progress, **changes)
    emit(as_json, summary, run_lines(summary))


def info(run: RunFile, as_json: Json = False) -> None:
    """Say what a run holds."""
    from optibench.core.storage.run import Run

    with Run.open(run) as opened:
        summary = opened.summary()
    emit(as_json, summary, run_lines(summary))
