"""`optibench capture`, `import` and `export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars
from optibench.cli.runs import RunFile
from optibench.core import units
from optibench.core.errors import InputError
from optibench.workflows.words import estimate_lines, run_lines


def capture(
    plan: Annotated[Path, Argument(help="A plan.toml.")],
    out: Annotated[Path | None, Option(help="The run's HDF5 file. It is never overwritten.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run, if it exists.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything and estimate; write nothing.")] = False,
    through: Annotated[
        Literal["bench", "twin", "ideal"],
        Option(help="The twin or an ideal camera makes a simulated run, with no device."),
    ] = "bench",
    as_json: Json = False,
) -> None:
    """Capture a plan's scenes through its lenses. Ctrl-C ends the run, and --resume continues it."""
    if out is None and not dry_run:
        raise InputError("name the run's file with --out, or only check the plan with --dry-run")
    from optibench.experiments import capture

    loaded = capture.Plan.load(plan)
    if dry_run or out is None:
        with progress_bars() as progress:
            estimate = capture.dry_run(loaded, out, resume=resume, through=through, progress=progress)
        emit(as_json, estimate, estimate_lines(estimate))
        return
    try:
        with progress_bars() as progress:
            summary = capture.run_plan(loaded, out, resume=resume, through=through, progress=progress)
    except capture.RunStoppedError as error:
        emit(as_json, error.summary, run_lines(error.summary))
        raise
    emit(as_json, summary, run_lines(summary))


def import_(
    pictures: Annotated[Path, Argument(help="A folder of one camera's pictures, through one lens.")],
    out: Annotated[Path, Option(help="The run's HDF5 file. It is never overwritten.")],
    scenes: Annotated[Path | None, Option(help="The folder of the originals.")] = None,
    labels: Annotated[list[Path] | None, Option(help="A file that lists and labels the originals.")] = None,
    format: Annotated[
        str, Option(help="The labels': coco, karpathy, flickr8k, voc, lfw, calfw, cplfw, vispr.")
    ] = "folder",
    split: Annotated[str | None, Option(help="One of a Karpathy file's splits.")] = None,
    psf: Annotated[Path | None, Option(help="A picture of a point, or a .npy, on the pictures' pixels.")] = None,
    name: Annotated[str | None, Option(help="The condition's name; by default the folder's.")] = None,
    encoding: Annotated[Literal["srgb", "linear"] | None, Option(help="Needed for 16-bit pictures.")] = None,
    corners: Annotated[
        str | None,
        Option(metavar='"X,Y X,Y X,Y X,Y"', help="The scenes' frame: top left, top right, bottom right, bottom left."),
    ] = None,
    in_order: Annotated[bool, Option("--in-order", help="Match pictures to scenes by place, not by name.")] = False,
    scene_size: Annotated[int, Option(min=16, max=4096, help="A scene's longer side, at most.")] = 256,
    as_json: Json = False,
) -> None:
    """Make a run from any camera's pictures and PSF."""
    from optibench.experiments.capture import import_run
    from optibench.experiments.datasets import Source

    if scenes is None and (labels or split or in_order or format != "folder"):
        raise InputError("these options describe the originals; give their folder with --scenes")
    stated = {"photos": scenes, "labels": labels or [], "format": format, "split": split}
    source = Source.parse(stated) if scenes else None
    options: dict[str, Any] = {
        "psf": psf,
        "name": name,
        "encoding": encoding,
        "in_order": in_order,
        "scene_size": scene_size,
    }
    with progress_bars() as progress:
        summary = import_run(pictures, out, scenes=source, corners=_corners(corners), progress=progress, **options)
    emit(as_json, summary, run_lines(summary))


def _corners(text: str | None) -> list[tuple[float, float]] | None:
    if text is None:
        return None
    values = [
        value for word in text.replace(",", " ").replace(";", " ").split() if (value := units.number(word)) is not None
    ]
    if len(values) != 8:
        raise InputError(f'--corners takes four points, as in "10,8 630,12 628,470 12,466", not {text!r}')
    return list(zip(values[::2], values[1::2], strict=True))


def export(
    run: RunFile,
    out: Annotated[Path, Option(help="A new or empty folder.")],
    format: Annotated[
        Literal["png", "tiff", "raw"], Option(help="8-bit sRGB; 16-bit linear; the sensor's frames.")
    ] = "png",
    condition: Annotated[
        list[str] | None, Option(help="Only this condition, by name or number; may be repeated.")
    ] = None,
    include: Annotated[
        list[str] | None, Option("--with", help="What undoes the privacy: originals, flat, psfs, lenses, names.")
    ] = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Leave captions, boxes and pairs out.")] = False,
    as_json: Json = False,
) -> None:
    """Write a run's private captures as pictures, with COCO-style labels."""
    from optibench.experiments import capture

    extras = [word.strip() for text in include or () for word in text.split(",")]
    with progress_bars() as progress:
        told = capture.export(
            run, out, format=format, conditions=condition, include=extras, labels=not no_labels, progress=progress
        )
    lines = [f"{told['captures']} captures, as {told['pictures']}, are in {out}" + " (simulated)" * told["simulated"]]
    lines += [f"{folder} is {name}" for folder, name in told["conditions"].items()]
    lines += [f"{name} hides nothing, and was left out; --with flat writes it" for name in told["left_out"]]
    lines += [f"It also holds {', '.join(told['includes'])}, so it is not private."] * (not told["private"])
    emit(as_json, told, lines)
