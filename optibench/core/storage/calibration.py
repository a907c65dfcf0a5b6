"""A finished calibration, and its file."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from optibench.core.errors import CalibrationError
from optibench.core.files import replacing
from optibench.core.mirror.hysteresis import Hysteresis
from optibench.core.mirror.model import MirrorModel
from optibench.core.storage import hdf5
from optibench.core.types import Array, FilePath

FORMAT, VERSION = "optibench.calibration", 1


@dataclass(frozen=True, eq=False)
class Probes:
    """Raw frames of the point source, of one size, each taken after relaxing the mirror.

    `centres` holds the sensor pixel (row, column) at each frame's `size // 2`; `travel_m` how far the camera
    stood behind its working position.
    """

    frames: Array
    centres: Array
    exposure_s: Array
    volts: Array
    travel_m: Array


@dataclass(frozen=True)
class Findings:
    """What a calibration found, for people. `error_nm` is its own estimate, from frames that it did not fit."""

    passed: bool
    reason: str
    error_nm: float
    psf_correlation: float
    gain: float
    rotation_deg: float
    flip: bool
    decentre: float
    pupil_scale: float
    static_nm: float
    hysteresis_loop: float
    twin_frames: int
    twin_seconds: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """The fitted mirror and what goes with it.

    Attributes:
        axis: The sensor pixel at which a wavefront without tilt comes to focus.
        stage_position: The working position of the camera, in metres.
        site_response: How strongly each of the sensor's first 2 × 2 pixels sees the point source.
        identity: The settings and serial numbers of the bench that it belongs to.
        probes: The raw frames of each step.
    """

    mirror: MirrorModel
    axis: tuple[int, int]
    stage_position: float
    black: float
    site_response: Array
    simulated: bool
    identity: dict[str, Any]
    findings: Findings
    probes: dict[str, Probes] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.findings.passed

    def check_bench(self, identity: dict[str, Any]) -> None:
        if not self.passed:
            raise CalibrationError(f"the calibration failed ({self.findings.reason}); run `optibench calibrate`")
        for key, value in identity.items():
            if self.identity.get(key) != value:
                raise CalibrationError(
                    f"the calibration belongs to another bench: its {key} was {self.identity.get(key)} and is "
                    f"now {value}; run `optibench calibrate`"
                )

    def save(self, path: FilePath) -> None:
        with replacing(path) as temporary, h5py.File(temporary, "w") as file:
            hdf5.stamp(file, FORMAT, VERSION)
            self.write(file)
            for step, probes in self.probes.items():
                for name, values in vars(probes).items():
                    file.create_dataset(f"probes/{step}/{name}", data=values, compression=1, shuffle=True)

    def write(self, group: h5py.Group) -> None:
        """Everything but the raw frames."""
        mirror = self.mirror
        group.attrs.update(simulated=self.simulated, axis=self.axis, stage_position_m=self.stage_position)
        group.attrs.update(black=self.black, site_response=self.site_response, limits_volts=mirror.limits)
        group["influence_m"], group["static_m"] = mirror.influence, mirror.static
        group["hysteresis_thresholds"] = mirror.hysteresis.thresholds
        group["hysteresis_weights"] = mirror.hysteresis.weights
        hdf5.put_json(group, "identity", self.identity)
        hdf5.put_json(group, "findings", asdict(self.findings))

    @classmethod
    def load(cls, path: FilePath, *, with_probes: bool = False) -> "Calibration":
        with hdf5.open_checked(path, FORMAT, VERSION) as file, hdf5.reading(Path(path)):
            attrs = file.attrs
            hysteresis = Hysteresis(file["hysteresis_thresholds"][()], file["hysteresis_weights"][()])
            low, high = attrs["limits_volts"].tolist()
            row, column = attrs["axis"].tolist()
            return cls(
                mirror=MirrorModel(file["influence_m"][()], file["static_m"][()], hysteresis, (low, high)),
                axis=(row, column),
                stage_position=float(attrs["stage_position_m"]),
                black=float(attrs["black"]),
                site_response=np.asarray(attrs["site_response"]),
                simulated=bool(attrs["simulated"]),
                identity=hdf5.get_json(file, "identity"),
                findings=Findings(**hdf5.get_json(file, "findings")),
                probes={
                    step: Probes(*(group[f.name][()] for f in fields(Probes)))
                    for step, group in (file["probes"].items() if with_probes else ())
                },
            )
