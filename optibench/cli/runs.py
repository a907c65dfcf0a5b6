"""`optibench demo` and `info`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optibench.cli.bench import Scenes
from optibench.cli.lens import Wavelength
from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.reading import LensReader, reads_lens
from optibench.core.errors import InputError

RunFile = Annotated[Path, Argument(help="A run's HDF5 file.")]
NoCaptions = Annotated[bool, Option("--no-captions", help="Leave the captions out; the demo then downloads nothing.")]
Captioner = Annotated[str | None, Option(help="A Hugging Face captioner's name or folder; by default SmolVLM-256M.")]


def caption_keys(name: str | None, no_captions: bool) -> dict[str, Any]:
    """What the two options change of an evaluation's settings."""
    return {"captioner": ""} if no_captions else {"captioner": name} if name else {}


def run_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    state = summary["state"] + ", simulated" * summary["simulated"]
    yield f"{summary['captures']} of {summary['planned']} captures ({state}), begun {summary['created']}"
    if not summary["complete"]:
        yield f"Why: {summary['reason']}"
    if summary["retries"] or summary["corrections"]:
        yield "{retries} retries, and {corrections} corrections of drift".format(**summary)
    yield from (f"Suspect: {text}" for text in summary["suspect"])
    if summary["saturated"]:
        yield f"{summary['saturated']} captures saturate; shorten the exposure"
    for missed in summary["missed"][:10]:
        yield "Given up: {scene} through {condition}: {cause}".format(**missed)
    if left_out := summary.get("scenes_left_out"):
        yield f"{left_out} more photos were left out; --first-scenes takes more"
    for condition in summary["conditions"]:
        yield f"{condition['name']}: {condition['captures']} of {condition['planned']} captures"
        yield from [f"  {condition.get('verdict')}"] * bool(condition.get("verdict"))
    if "views" in summary:
        from optibench.experiments.report.words import headline_lines

        yield from headline_lines(summary)
    if errors := summary.get("wavefront_error_nm"):
        yield "Wavefront error: {uncalibrated:.0f} nm RMS uncalibrated, {calibrated:.1f} nm calibrated".format(**errors)
    if page := summary.get("report", summary.get("summary_page")):
        yield f"Open {Path(page).resolve()}"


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
