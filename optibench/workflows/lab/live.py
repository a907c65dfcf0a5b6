"""Looking through the bench, to align it."""

from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from optibench.core import zernike
from optibench.core.bench.exposure import correction
from optibench.core.bench.steering import glide
from optibench.core.lens import Lens
from optibench.core.mirror.plate import SEGMENTS
from optibench.core.records import Frame
from optibench.core.types import Array, Roi, Shape
from optibench.experiments.capture.snapshots import save_snapshot
from optibench.workflows.lab.drafts import unused_file
from optibench.workflows.lab.session import Session
from optibench.workflows.lab.viewfinder import Framing, Glance, glance

Light = Literal["source", "card", "room", "dark"]
_LONGEST_AUTOMATIC = 0.1  # seconds; a view that is slower does not follow a hand
_GRID = 40  # screen pixels between the test card's lines


class Shot(NamedTuple):
    """`wobble` is metres RMS of defocus on top of the mirror's shape. A `gain` of None is that of the settings."""

    light: Light
    exposure: float
    gain: float | None = None
    roi: Roi | None = None
    wobble: float | None = None


def look(session: Session, shot: Shot, framing: Framing) -> Glance:
    return glance(_take(session, shot), session.facts.camera, session.ceiling, framing, shot.light == "source")


def next_exposure(seen: Glance) -> float:
    """For a view that exposes itself."""
    return min(seen.exposure * correction(seen.level), _LONGEST_AUTOMATIC)


def darken(session: Session) -> None:
    """When the view ends. The mirror keeps its shape, and the operator is not asked to cover anything."""
    bench, session.light = session.bench, None
    bench.shut()
    bench.show(None)
    if session.wobbling:
        _wobble(session, None)


def snapshot(session: Session, shot: Shot, stay_lit: bool) -> Path:
    """Keep a fresh frame as a run of its own, in the folder `snapshots` beside the bench's file."""
    try:
        frame, bench = _take(session, shot._replace(wobble=None)), session.bench
    finally:
        if not stay_lit:
            darken(session)
    file = unused_file(bench.settings.file.parent / "snapshots" / f"{datetime.now():%Y-%m-%d %H.%M.%S}.h5")
    lens = session.held[0] if session.held else Lens({})
    save_snapshot(file, bench, frame, lens, session.facts.twin.calibration, session.ceiling, shot.gain)
    return file


def move_stage(session: Session, position: float) -> None:
    session.strayed_from = None
    session.bench.move_stage(position)


def home_stage(session: Session) -> None:
    session.bench.home_stage()
    session.locate()


def focus(session: Session, light: Light) -> None:
    """Take the camera to where the calibration found this light's focus."""
    made = session.bench.calibration
    session.bench.move_stage(made.spot.position if light == "source" else made.stage_position)


def _take(session: Session, shot: Shot) -> Frame:
    bench = session.bench
    if shot.light != session.light:
        session.light = None
        bench.light(source=shot.light == "source")
        if shot.light == "card":
            bench.show(_test_card(bench.screen.shape))
        elif shot.light == "room":
            bench.look_at("scene")
        if bench.has_lens:
            focus(session, shot.light)
        session.light = shot.light
    if shot.wobble is not None or session.wobbling:
        _wobble(session, shot.wobble)
    gain = None if shot.gain is None else float(np.clip(shot.gain, *bench.camera.gain_limits))  # fields round limits
    return bench.grab(float(np.clip(shot.exposure, *bench.camera.info.exposure_limits)), shot.roi, gain)


def _wobble(session: Session, defocus: float | None) -> None:
    """By all segments alike, whose defocus is centred on the mirror. None goes back to the mirror's own shape."""
    mirror, rest = session.facts.twin.mirror, session.held[1] if session.held else np.zeros(SEGMENTS)
    glide(session.bench, mirror, rest + (defocus or 0) / mirror.influence[zernike.DEFOCUS].sum())
    session.wobbling = defocus is not None


def _test_card(shape: Shape) -> Array:
    """Thin lines, whose sharpness shows the focus, and an F at the middle, which shows how the screen is turned."""
    card, (row, column) = np.zeros((*shape, 3), np.uint8), (shape[0] // 2, shape[1] // 2)
    card[row % _GRID :: _GRID] = card[:, column % _GRID :: _GRID] = 255
    for stroke in (Roi(8, 12, 26, 4), Roi(8, 12, 4, 18), Roi(19, 12, 4, 12)):
        card[stroke.within(Roi(-row, -column, *shape))] = 255
    return card
