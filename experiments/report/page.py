"""Filling in the page."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from optibench.core.files import check_suffix, replacing
from optibench.core.pages import render
from optibench.core.storage.run import Run
from optibench.core.types import Array, FilePath
from optibench.experiments.evaluation import Evaluation, SceneResult, mean_scores
from optibench.experiments.report.figures import psf_figure


def check_page_name(out: FilePath) -> None:
    check_suffix(out, "a report", ".html", ".htm")


def write_report(
    run: Run, evaluation: Evaluation, out: FilePath, true_errors_nm: Mapping[str, float] | None = None
) -> None:
    """`true_errors_nm` are the simulator's own `uncalibrated` and `calibrated` wavefront errors."""
    check_page_name(out)
    page = render(
        Path(__file__).with_name("page.html"),
        {"png": _png},
        run=run,
        summary=run.summary(),
        conditions=[_describe(run, index, scenes) for index, scenes in enumerate(evaluation.scenes)],
        captions=evaluation.captions,
        true_errors=true_errors_nm,
    )
    with replacing(out) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _describe(run: Run, index: int, scenes: Sequence[SceneResult]) -> dict[str, Any]:
    condition, measured = run.conditions[index], run.measured_psf(index)
    psfs = {name.title(): condition.psfs[name].image[0] for name in ("designed", "reachable") if name in condition.psfs}
    if measured is not None:
        psfs["Measured"] = measured.image[0]
    picture = BytesIO()
    if psfs:
        pixel = run.provenance["settings"]["camera"]["pixel"]
        psf_figure(psfs, pixel, condition.scale).savefig(picture, format="png", dpi=130)
    return {
        "about": condition,
        "figure": psfs and _data_url(picture),
        "correlation": run.likeness(index),
        "gallery": [scene for scene in scenes if scene.images],
        "count": len(scenes),
        "means": mean_scores(scenes),
    }


def _png(image: Array) -> str:
    picture = BytesIO()
    Image.fromarray(image).save(picture, format="png")
    return _data_url(picture)


def _data_url(png: BytesIO) -> str:
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()
