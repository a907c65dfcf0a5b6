"""Looking into a run, which may still be growing, and at its evaluation."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from optibench.core.errors import InputError
from optibench.core.optics.warping import scene_kernel
from optibench.core.resampling import to_picture
from optibench.core.storage.run import Event, Run
from optibench.core.types import Array, Roi
from optibench.experiments.attacks import is_black_beyond
from optibench.experiments.attacks.deconvolution import BEST
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.capture import export
from optibench.experiments.evaluation import Results, Settings
from optibench.experiments.evaluation.restoring import inverted
from optibench.experiments.evaluation.results import folder_of
from optibench.experiments.networks import DEFAULT_CAPTIONER
from optibench.experiments.report.words import headline_lines
from optibench.workflows.lab.session import Session
from optibench.workflows.reporting import report


class Overview(NamedTuple):
    """`captured` lists each condition's scenes. `findings` are an evaluation's, in words."""

    summary: dict[str, Any]
    scenes: list[str]
    captured: dict[str, list[int]]
    findings: list[str]


class Course(NamedTuple):
    """How a run is going: its log, and its newest captures with their scenes' names."""

    summary: dict[str, Any]
    events: list[Event]
    latest: list[tuple[str, Array]]


class Sight(NamedTuple):
    """One capture. `captions` say whose each is, and `psfs` are the condition's."""

    original: Array | None
    capture: Array | None
    captions: list[str]
    psfs: dict[str, Array]


def runs_in(folder: Path) -> list[Path]:
    """And in its `snapshots`; newest first. No calibration is opened, since Windows could not replace it meanwhile."""
    found = []
    for file in {*folder.glob("[!.]*.h5"), *folder.glob("snapshots/[!.]*.h5")} - {*folder.glob("calibration*")}:
        with suppress(InputError, OSError), Run.open(file):
            found.append((file.stat().st_mtime, file))
    return [file for _, file in sorted(found, reverse=True)]


def overview(file: Path) -> Overview:
    with Run.open(file) as run:
        summary, findings = run.summary(), []
        if results := _results(run):
            findings = list(headline_lines(results.summary()))
            findings[:0] = ["The run has grown since it was evaluated."] * (not results.is_of(summary))
        captured = {about["name"]: run.captured(index) for index, about in enumerate(summary["conditions"])}
        return Overview(summary, run.scene_names, captured, findings)


def course(file: Path, count: int) -> Course:
    with Run.open(file) as run:
        newest = sorted(
            (time, index, scene, repeat)
            for index in range(len(run.conditions))
            for time, scene, repeat in np.sort(run.slots(index).records("unix_time_s", "scene", "repeat"))[
                -count:
            ].tolist()
        )[-count:]
        latest = [(run.scene_names[which[1]], to_picture(run.capture(*which).develop())) for _, *which in newest]
        return Course(run.summary(), run.events(), latest[::-1])


def sight(file: Path, condition: int, scene: int) -> Sight:
    with Run.open(file) as run:
        about, results = run.conditions[condition], _results(run)
        captions = [f"Reference: {text}" for text in run.labels(scene).get("captions", ())]
        views = {"original": "Of the scene", about.name: "Of the capture"}
        captions += [
            f"{views[said.view]}{f', after {said.attack}' * bool(said.attack)}: {said.text}"
            for section in (results.sections if results else ())
            for said in section.remarks
            if said.scene == scene and said.view in views
        ]
        psfs = {name: psf.image[0] for name, psf in about.psfs.items() if name != "screen"}
        measured = {f"measured, {probe.name}": run.measured_psf(condition, probe.name) for probe in about.probes}
        psfs |= {name: psf.image[0] for name, psf in measured.items() if psf}
        original = run.scene(scene) if run.has_original(scene) else None
        return Sight(original, to_picture(run.capture(condition, scene).develop()), captions, psfs)


def reconstruction(file: Path, condition: int, scene: int) -> tuple[str, Array | None]:
    """The attack's name and its picture: the evaluation's strongest on this scene, or else the best deconvolution."""
    with Run.open(file) as run:
        about, capture, results = run.conditions[condition], run.capture(condition, scene), _results(run)
        shown = [
            s for s in (results.gallery if results else ()) if s.attack and (s.view, s.scene) == (about.name, scene)
        ]
        with suppress(FileNotFoundError):
            for best in sorted(shown, key=lambda each: -each.psnr):
                with Image.open(folder_of(file) / "gallery" / best.file) as picture:
                    return f"By {best.way}", np.asarray(picture)
        if "screen" not in about.psfs:
            return "No PSF to invert", None
        view, kernel = capture.view, scene_kernel(about.psfs["screen"].image, capture.footprint.linear)
        recording = Recording(capture.develop(view), Roi(-view.top, -view.left, *capture.footprint.shape), kernel)
        black = scene >= run.physical_scenes
        if run.provenance["through"] == "import":
            black = is_black_beyond(torch.from_numpy(recording.inner), torch.from_numpy(kernel))
        return f"By {BEST.replace('-', ' ')}", inverted(recording._replace(black_beyond=black), BEST)


def write_report(session: Session, file: Path, shareable: bool, captions: bool, paths: Mapping[str, Path]) -> Path:
    """Evaluate the run if it needs that. `paths` are settings, and `config` among them a file of more.

    What is not stated stays as in the run's last evaluation.
    """
    out, changes = file.with_suffix(".shareable" * shareable + ".html"), dict[str, Any](paths)
    if config := changes.pop("config", None):
        changes = Settings.load(config).stored() | changes
    with Run.open(file) as run:
        last = _results(run)
    captioner = changes.get("captioner", (last and last.settings["captioner"]) or DEFAULT_CAPTIONER)
    report(
        file, out, shareable=shareable, changes=changes | {"captioner": captioner * captions}, progress=session.progress
    )
    return out


def export_captures(session: Session, file: Path, out: Path) -> dict[str, Any]:
    return export(file, out, progress=session.progress)


def _results(run: Run) -> Results | None:
    """None also if they are of another run that had this name."""
    with suppress(InputError):
        results = Results.load(folder_of(run.path))
        return results if results.run["created"] == run.provenance["created"] else None
    return None
