"""One frame as a run."""

import numpy as np

from optibench.core import geometry
from optibench.core.bench import Bench
from optibench.core.lens import Lens
from optibench.core.records import Capture, Footprint, Frame, Response
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.conditions import Condition
from optibench.core.storage.recorder import Contents, Recorder
from optibench.core.types import FilePath


def save_snapshot(
    out: FilePath,
    bench: Bench,
    frame: Frame,
    lens: Lens,
    calibration: Calibration | None,
    ceiling: float,
    gain: float | None = None,
) -> None:
    """With the bench's readings now, and no original. It counts as hiding nothing, so that `export` asks first."""
    bayer, roi = bench.camera.info.bayer, frame.roi
    cell, black = 2 if bayer else 1, calibration.sensor.black if calibration else 0.0
    footprint = Footprint(geometry.similarity(cell, roi[:2]), *(max(side // cell, 1) for side in roi.shape))
    white = (ceiling - black) * np.eye(3)
    response = Response(frame.exposure, np.full(3, black), white, bayer, np.zeros((0, 3)), ceiling, black)
    contents = Contents(
        names=["snapshot"],
        shapes=[footprint.shape],
        labels=[{}],
        conditions=[Condition("snapshot", roi, 1, 1, scale=cell, exposure=frame.exposure, core=1.0, designed=lens)],
        response=response,
        simulated=bench.simulated,
        provenance={"through": "snapshot", "settings": bench.settings.model_dump(mode="json")},
        calibration=calibration,
    )
    capture = Capture(frame.pixels[None], roi, footprint, response, 0, np.nan)
    readings = bench.readings() | ({} if gain is None else {"gain": gain})
    with Recorder.create(out, contents, ()) as run:
        run.commit([run.entry(0, 0, 0, capture, saturated=capture.saturated, **readings)])
        run.log("complete")
