"""A mirror's influence functions, from a through-focus stack for each actuator and command."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.pokes import Poke, Pokes
from optibench.calibration.retrieval.procedure import ORDER, retrieve_like
from optibench.calibration.retrieval.response import Influence, fit_response, graded
from optibench.calibration.retrieval.result import Retrieval
from optibench.calibration.retrieval.search import Precedent
from optibench.core.errors import CalibrationError, InputError
from optibench.core.types import Array, Progress, silent, tracked

_REFERENCES = 5


def fit_influence(
    pokes: Pokes,
    instrument: Instrument,
    z: float | ArrayLike | None = None,
    *,
    order: int = ORDER,
    progress: Progress = silent,
) -> Influence:
    """Retrieve every stack, and fit a line to each actuator's wavefronts. `z` is as for `retrieve`.

    The source, the pupil's light and the scales are fitted once, to a stack near rest. The others follow from
    rest outward, each starting where its actuator's stacks so far point.
    """
    positions = _positions(pokes, z)
    if not any(len({p.command for p in pokes.stacks if p.actuator == name}) > 1 for name in pokes.actuators):
        raise InputError("a slope needs stacks at two commands or more, and no actuator has them")
    shapes = {poke.frames().shape for poke in pokes.stacks}  # a bad file is met now, and not minutes later
    if len({shape[0] for shape in shapes}) > 1:
        raise InputError(f"the stacks must have the same planes, and their shapes are {sorted(shapes)}")
    rest = float(np.median([poke.command for poke in pokes.stacks]))
    outward = sorted(pokes.stacks, key=lambda poke: abs(poke.command - rest))
    reference, like = _reference(outward[:_REFERENCES], instrument, positions, order)
    found: dict[str, list[tuple[float, Retrieval]]] = defaultdict(list)
    phases: dict[str, dict[float, Array]] = defaultdict(dict)
    for poke in tracked(outward, "Fitting stacks", progress):
        known = phases[poke.actuator]
        start = replace(like.unknowns, phase=_expected(known, poke.command) if known else like.unknowns.phase)
        result, unknowns = retrieve_like(poke.frames(), instrument, positions, order, like._replace(unknowns=start))
        found[poke.actuator].append((poke.command, replace(result, fit=None)))
        if result.passed and unknowns:
            known[poke.command] = unknowns.phase
    responses = [fit_response(name, sorted(found[name], key=lambda stack: stack[0])) for name in pokes.actuators]
    return Influence(instrument, reference, {response.actuator: response for response in graded(responses)})


def _positions(pokes: Pokes, z: float | ArrayLike | None) -> float | ArrayLike:
    if pokes.z is None:
        if z is None:
            raise InputError("the file does not state the planes' positions; give --z-step")
        return z
    if z is not None:
        stated = np.diff(pokes.z) if np.ndim(z) == 0 else pokes.z
        given = np.asarray(z, float)
        if given.shape not in ((), stated.shape) or not np.allclose(stated, given, rtol=1e-3, atol=1e-12):
            raise InputError(f"the z step contradicts the file's z_um, {np.round(pokes.z * 1e6, 4)}; leave it out")
    return pokes.z


def _reference(
    candidates: list[Poke], instrument: Instrument, z: float | ArrayLike, order: int
) -> tuple[Retrieval, Precedent]:
    for poke in candidates:
        result, unknowns = retrieve_like(poke.frames(), instrument, z, order, None)
        if result.passed and result.fit and unknowns:
            return result, Precedent(unknowns, result.fit.misfit)
    raise CalibrationError(f"none of the {len(candidates)} stacks nearest to rest passes: {result.reason}")


def _expected(known: dict[float, Array], command: float) -> Array:
    """The line through the wavefronts so far, at this command."""
    line = np.polynomial.polynomial.polyfit(
        np.array(list(known)) - command, list(known.values()), min(len(known) - 1, 1)
    )
    return np.asarray(line[0])
