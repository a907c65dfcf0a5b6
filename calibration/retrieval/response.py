"""How a mirror's actuators respond: straight lines through their wavefronts, and which are at fault."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Any, Literal

import numpy as np

from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.result import Retrieval
from optibench.core import zernike
from optibench.core.files import check_suffix, replacing
from optibench.core.types import FilePath
from optibench.core.version import VERSION

FORMAT = "optibench.influence"
WEAK, DEAD = 1 / 3, 0.05
"""Shares of the median response."""
Status = Literal["good", "weak", "dead", "unmeasured"]


@dataclass(frozen=True, eq=False)
class Response:
    """One actuator. Lengths are metres of optical path for each unit of command.

    Attributes:
        stacks: Each command and what its stack gave. Only those that passed are used.
        strength: The RMS of the slopes, tilt aside; `relative` is that over the mirror's median.
        r2: The share of the wavefronts' variance, tilt aside, that the lines explain. It needs three commands.
    """

    actuator: str
    stacks: Sequence[tuple[float, Retrieval]]
    status: Status = "unmeasured"
    slopes: Mapping[zernike.Mode, float] = field(default_factory=dict)
    sigmas: Mapping[zernike.Mode, float] = field(default_factory=dict)
    strength: float | None = None
    relative: float | None = None
    r2: float | None = None

    def summary(self) -> dict[str, Any]:
        return {
            "actuator": self.actuator,
            "status": self.status,
            "r2": self.r2,
            "rms_um_per_unit": self.strength and self.strength * 1e6,
            "relative": self.relative,
            "slopes": [
                {"n": n, "m": m, "opd_um_per_unit": slope * 1e6, "sigma_um_per_unit": self.sigmas[n, m] * 1e6}
                for (n, m), slope in self.slopes.items()
            ],
            "stacks": [
                {"command": command, "passed": found.passed, "reason": found.reason}
                | {"opd_um": [opd * 1e6 for opd in found.terms.values()]}
                for command, found in self.stacks
            ],
        }


def fit_response(actuator: str, stacks: Sequence[tuple[float, Retrieval]]) -> Response:
    """The actuator is dead if its slopes are within twice their error; `graded` compares it with the others."""
    good = [found for _, found in stacks if found.passed]
    commands = np.array([command for command, found in stacks if found.passed])
    if len(set(commands)) < 2:
        return Response(actuator, stacks)
    modes = list(good[0].terms)
    paths = np.array([list(found.terms.values()) for found in good])
    variances = np.array([list(found.sigmas.values()) for found in good]) ** 2
    commands, paths = commands - commands.mean(), paths - paths.mean(0)
    weights = commands / (commands @ commands)
    slopes = weights @ paths
    scatter = ((paths - np.outer(commands, slopes)) ** 2).sum(0)
    sigmas = np.sqrt(weights**2 @ variances)
    if len(good) > 2:
        # An error that every stack shares cancels in a slope, so the scatter about the lines sets the sigmas' size.
        for kind in (slice(0, 2), slice(2, None)):
            sigmas[kind] *= np.sqrt(np.mean(scatter[kind] / variances.mean(0)[kind]) / (len(good) - 2))
    strength, variance = hypot(*slopes[2:]), float((paths[:, 2:] ** 2).sum())
    return Response(
        actuator,
        stacks,
        status="good" if strength > 2 * hypot(*sigmas[2:]) else "dead",
        slopes=dict(zip(modes, slopes.tolist(), strict=True)),
        sigmas=dict(zip(modes, sigmas.tolist(), strict=True)),
        strength=strength,
        r2=1 - float(scatter[2:].sum()) / variance if len(set(commands)) > 2 and variance else None,
    )


def graded(responses: Sequence[Response]) -> list[Response]:
    """Each response against the median of those that move."""
    moving = [response.strength for response in responses if response.status == "good" and response.strength]

    def grade(response: Response) -> Response:
        if response.strength is None or not moving:
            return response
        relative = response.strength / float(np.median(moving))
        if relative >= WEAK:  # so much movement is not a dead actuator's, however uncertain
            return replace(response, relative=relative, status="good" if response.status == "good" else "unmeasured")
        dead = relative < DEAD or response.status == "dead"
        return replace(response, relative=relative, status="dead" if dead else "weak")

    return [grade(response) for response in responses]


@dataclass(frozen=True, eq=False)
class Influence:
    """A mirror's actuators by name, and the stack near rest from which the optics were fitted."""

    instrument: Instrument
    reference: Retrieval
    actuators: Mapping[str, Response]

    def named(self, status: Status) -> list[str]:
        return [name for name, response in self.actuators.items() if response.status == status]

    @property
    def median_r2(self) -> float | None:
        values = [response.r2 for response in self.actuators.values() if response.r2 is not None]
        return float(np.median(values)) if values else None

    def summary(self) -> dict[str, Any]:
        used, responses = self.instrument, self.actuators.values()
        statuses: tuple[Status, ...] = ("weak", "dead", "unmeasured")
        return {
            "format": FORMAT,
            "version": 1,
            "software": f"optibench {VERSION}",
            "instrument": {
                "wavelength_nm": used.wavelength * 1e9,
                "na": used.na,
                "index": used.index,
                "pixel_um": used.pixel * 1e6,
            },
            "median_r2": self.median_r2,
            **{status: self.named(status) for status in statuses},
            "stacks": sum(len(response.stacks) for response in responses),
            "stacks_passed": sum(found.passed for response in responses for _, found in response.stacks),
            "reference": self.reference.summary(),
            "actuators": [response.summary() for response in responses],
        }

    def save(self, path: FilePath) -> None:
        check_suffix(path, "an influence file", ".json")
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(self.summary(), indent=1), encoding="utf-8")
