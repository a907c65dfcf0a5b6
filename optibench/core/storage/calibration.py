"""A finished calibration, and its file."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from optibench.core import geometry, zernike
from optibench.core.errors import CalibrationError
from optibench.core.measured import ScreenModel, SensorModel
from optibench.core.mirror.model import MirrorModel
from optibench.core.optics import Optics
from optibench.core.optics.path import LightPath
from optibench.core.storage import hdf5
from optibench.core.storage.raw_frames import Probes, Shots
from optibench.core.types import Array, FilePath, Shape

FORMAT, VERSION = "optibench.calibration", 1


@dataclass(frozen=True)
class Spot:
    """Where the point source is seen.

    Attributes:
        axis: The sensor pixel at which a wavefront without tilt comes to focus.
        position: The stage's position at that focus, in metres.
        staged: Whether a stage moved the camera. If not, defocus came from the mirror.
        settle: How long the mirror takes to settle.
    """

    axis: tuple[int, int]
    position: float
    staged: bool
    sensor: Shape
    bayer: str | None
    settle: float = 0.0


@dataclass(frozen=True)
class Verdict:
    """How a twin predicts frames that it was not fitted to. `errors_nm` are each frame's, and the others medians."""

    passed: bool
    reason: str
    error_nm: float
    errors_nm: list[float]
    psf_correlation: float
    residual_to_noise: float


@dataclass(frozen=True)
class Findings:
    """What the twin's fit found, for people. Segments are numbered from 1."""

    gain: float
    sign_known: bool
    rotation_deg: float
    flip: bool
    decentre: float
    pupil_scale: float
    static_nm: float
    hysteresis_loop: float
    creep_per_decade: float
    drift_nm_per_minute: float
    weak_segments: list[int]
    dead_segments: list[int]
    twin_frames: int
    twin_seconds: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """The fitted twin and what goes with it.

    Attributes:
        stage_position: Where the camera stands for scenes, in metres.
        site_response: How strongly each of the sensor's first 2 × 2 pixels sees the point source.
        identity: The settings and serial numbers of the bench that it belongs to.
        probes: The raw frames of each step of the twin and the validation; `shots` are the sensor's and screen's.
    """

    mirror: MirrorModel
    path: LightPath
    sensor: SensorModel
    spot: Spot
    screen: ScreenModel | None
    stage_position: float
    site_response: Array
    simulated: bool
    identity: dict[str, Any]
    settings: dict[str, Any]
    findings: Findings
    verdict: Verdict
    probes: dict[str, Probes] = field(default_factory=dict)
    shots: dict[str, Shots] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.verdict.passed

    @property
    def axis(self) -> tuple[int, int]:
        return self.spot.axis

    def summary(self) -> dict[str, Any]:
        path, squeeze = self.path, abs(self.path.pupil.squeeze)
        light = {
            "f_number": path.f_number,
            "pupil_ellipticity": 2 * squeeze / (1 + squeeze),
            "source_image_um": path.source * 1e6,
            "ghost_share": path.ghost.share,
            "ghost_offset_pixels": path.ghost.offset,
            "screen_focus_mm": (self.stage_position - self.spot.position + path.source_defocus) * 1e3,
            "settle_ms": self.spot.settle * 1e3,
        }
        parts = {"sensor": self.sensor.summary(), "screen": self.screen and self.screen.summary(self.axis)}
        return asdict(self.verdict) | asdict(self.findings) | light | parts | {"simulated": self.simulated}

    def essence(self) -> list[Any]:
        """JSON values that tell this calibration from any other."""
        return [asdict(self.findings), asdict(self.verdict), self.axis, self.stage_position]

    def refocused_by_mirror(self, distance: float, optics: Optics) -> "Calibration":
        """For scenes whose focus lies so much farther back than the point source's, when no stage can go there."""
        path, opd = self.path, optics.travel(torch.tensor(-distance, dtype=torch.float64)).opd.numpy()
        ghost = replace(path.ghost, defocus=path.ghost.defocus - distance)
        moved = replace(path, source_defocus=path.source_defocus + distance, ghost=ghost)
        return replace(self, mirror=self.mirror.plus(opd), path=moved)

    def shifted(self, rows: int, columns: int) -> "Calibration":
        """As if the whole image had moved across the sensor."""
        spot, screen = self.spot, self.screen
        screen = screen and replace(screen, homography=geometry.similarity(1, (rows, columns)) @ screen.homography)
        return replace(self, spot=replace(spot, axis=(spot.axis[0] + rows, spot.axis[1] + columns)), screen=screen)

    def half_turned(self) -> "Calibration":
        """The twin with -W(-x, -y) for each wavefront W(x, y). In one plane it gives the very same PSFs."""
        mirror, path, found = self.mirror, self.path, self.findings
        signs = -((-1.0) ** np.array([n for n, _ in zernike.modes(zernike.mode_at(len(mirror.static) - 1)[0])]))
        light = tuple((-signs[: len(path.pupil.light)] * path.pupil.light).tolist())
        ghost = replace(path.ghost, defocus=-path.ghost.defocus)
        return replace(
            self,
            mirror=replace(mirror, static=signs * mirror.static, influence=signs[:, None] * mirror.influence),
            path=replace(
                path, pupil=replace(path.pupil, light=light), source_defocus=-path.source_defocus, ghost=ghost
            ),
            findings=replace(found, gain=-found.gain, rotation_deg=found.rotation_deg % 360 - 180),
        )

    def check_bench(self, identity: dict[str, Any]) -> None:
        if not self.passed:
            raise CalibrationError(f"the calibration failed ({self.verdict.reason}); run `optibench calibrate`")
        for key, value in identity.items():
            if self.identity.get(key) != value:
                raise CalibrationError(
                    f"the calibration belongs to another bench: its {key} was {self.identity.get(key)} and is "
                    f"now {value}; run `optibench calibrate`"
                )

    def save(self, path: FilePath) -> None:
        with hdf5.creating(path, FORMAT, VERSION) as file:
            self.write(file)
            for name in _RAW:
                for step, frames in getattr(self, name).items():
                    hdf5.put_fields(file.create_group(f"{name}/{step}"), frames)

    def write(self, group: h5py.Group) -> None:
        """Everything but the raw frames."""
        group.attrs.update(simulated=self.simulated, stage_position_m=self.stage_position)
        group["site_response"] = self.site_response
        for name in _PARTS:
            if (part := getattr(self, name)) is not None:
                hdf5.put_fields(group.create_group(name), part)
        texts = {"findings": asdict(self.findings), "verdict": asdict(self.verdict), "summary": self.summary()}
        for name, value in (texts | {"identity": self.identity, "settings": self.settings}).items():
            hdf5.put_json(group, name, value)

    @classmethod
    def load(cls, path: FilePath, *, with_frames: bool = False) -> "Calibration":
        with hdf5.open_checked(path, FORMAT, VERSION) as file, hdf5.reading(Path(path)):
            parts: dict[str, Any] = {
                name: hdf5.get_fields(file[name], kind) if name in file or name != "screen" else None
                for name, kind in _PARTS.items()
            }
            for name, kind in _RAW.items() if with_frames else ():
                parts[name] = {step: hdf5.get_fields(group, kind) for step, group in file.get(name, {}).items()}
            return cls(
                **parts,
                stage_position=float(file.attrs["stage_position_m"]),
                site_response=file["site_response"][()],
                simulated=bool(file.attrs["simulated"]),
                identity=hdf5.get_json(file, "identity"),
                settings=hdf5.get_json(file, "settings"),
                findings=Findings(**hdf5.get_json(file, "findings")),
                verdict=Verdict(**hdf5.get_json(file, "verdict")),
            )


_RAW: dict[str, type] = {"probes": Probes, "shots": Shots}
_PARTS: dict[str, type] = {
    "mirror": MirrorModel,
    "path": LightPath,
    "sensor": SensorModel,
    "spot": Spot,
    "screen": ScreenModel,
}
