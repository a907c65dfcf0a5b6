"""`optibench evaluate` and `report`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.runs import Captioner, NoCaptions, RunFile, caption_keys
from optibench.workflows.words import run_lines

_Names = list[str] | None


def evaluate(
    run: RunFile,
    config: Annotated[Path | None, Option(help="A TOML file of settings, which the options below override.")] = None,
    only: Annotated[_Names, Option(help="Run just this evaluator, such as faces. May be repeated.")] = None,
    also: Annotated[_Names, Option(help="An evaluator of your own, as module:Class. May be repeated.")] = None,
    no_captions: NoCaptions = False,
    captioner: Captioner = None,
    detector: Annotated[str | None, Option(help="A Hugging Face detector, by default DETR; or faster-rcnn.")] = None,
    faces: Annotated[Path | None, Option(help="The folder of dlib's face models.")] = None,
    adaface: Annotated[Path | None, Option(help="One of AdaFace's checkpoints.")] = None,
    attribute: Annotated[_Names, Option(help="One of VISPR's attributes, or all. May be repeated.")] = None,
    train: Annotated[list[Path] | None, Option(help="A folder of other photos for attackers to learn from.")] = None,
    as_json: Json = False,
) -> None:
    """Score what a run's captures keep and what they leak, beside the originals and two baselines."""
    from optibench.core.types import silent
    from optibench.experiments import evaluation
    from optibench.experiments.networks.running import ranks
    from optibench.workflows.reporting import describe

    given = {"only": only, "also": also, "detector": detector, "faces": faces, "adaface": adaface, "train": train}
    given = {key: value for key, value in (given | {"attributes": attribute}).items() if value}
    settings = evaluation.Settings.load(config) if config else evaluation.Settings()
    settings = settings.changed(**given, **caption_keys(captioner, no_captions))
    with progress_bars() if ranks().is_main_process else nullcontext(silent) as progress:
        results = evaluation.evaluate(run, settings, progress)
    if ranks().is_main_process:
        summary = describe(run, results)
        emit(as_json, summary, run_lines(summary))


def report(
    runs: Annotated[list[Path], Argument(help="One run's HDF5 file, or several.")],
    out: Annotated[Path | None, Option(help="The page to write; by default named after the first run.")] = None,
    shareable: Annotated[bool, Option("--shareable", help="Leave out originals, reconstructions and PSFs.")] = False,
    figures: Annotated[Literal["svg", "pdf"], Option(help="The kind of the figures' files.")] = "svg",
    no_captions: NoCaptions = False,
    captioner: Captioner = None,
    as_json: Json = False,
) -> None:
    """Write one self-contained page, with figures and tables for a paper. Runs are evaluated if they need it."""
    from optibench.workflows import reporting

    out, changes = out or runs[0].with_suffix(".shareable" * shareable + ".html"), caption_keys(captioner, no_captions)
    with progress_bars() as progress:
        summary = reporting.report(runs, out, figures=figures, shareable=shareable, changes=changes, progress=progress)
    lines = [line for each in summary["runs"] for line in run_lines(each)]
    emit(as_json, summary, [*lines, f"Figures and tables are in {summary['files']}", f"Open {out.resolve()}"])
