"""Maximum likelihood by Levenberg-Marquardt, and the error bars of what it finds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from optibench.calibration.retrieval.model import StackModel, Unknowns, bounds, prior
from optibench.calibration.retrieval.noise import Noise
from optibench.core.types import Array

_DAMPING = 1e-4
_SHORT = 0.15  # radians RMS
_UNSEEN = 3
"""The variance of the error that all planes share, over the part on which they disagree. It is empirical: with
modes past the fitted order, the true error is about twice what the disagreement alone suggests.
"""


class _Plane(NamedTuple):
    """One plane's normal equations in its own images, and the matrix that carries them to the unknowns."""

    information: Array
    score: Array
    chain: Array


@dataclass(frozen=True, eq=False)
class Solution:
    """`deviance` is χ² where the noise is Gaussian. `planes` are the last step's equations. `unsettled` is what
    further steps may gain, over what would end the fit.
    """

    model: StackModel
    noise: Noise
    unknowns: Unknowns
    free: Array
    counts: Array
    deviance: float
    planes: list[_Plane]
    unsettled: float

    def sigmas(self) -> tuple[Unknowns, float]:
        """Standard deviations, and the factor by which they exceed the noise's alone.

        That factor comes from the planes' Birge ratio: how much better each would be fitted by unknowns of its own,
        over what noise explains. It sees a model's faults on the scale of the modes, where χ² per pixel does not.
        """
        information, score = _total(self.planes)
        block = np.ix_(self.free, self.free)
        covariance = _inverse((information + prior(self.unknowns))[block])
        gain = -score[self.free] @ covariance @ score[self.free]
        freedom = -np.sum(covariance * information[block])
        for plane in self.planes:
            scale = 1 / np.sqrt(np.maximum(np.diag(plane.information), 1e-300))
            values, vectors = np.linalg.eigh(plane.information * np.outer(scale, scale))
            resolved = values > 1e-4
            gain += np.sum((plane.score * scale @ vectors[:, resolved]) ** 2 / values[resolved])
            freedom += resolved.sum()
        ratio, chance = gain / max(freedom, 1), 3 * np.sqrt(2 / max(freedom, 1))
        widening = float(np.sqrt(max(ratio, 1) + _UNSEEN * max(ratio - 1 - chance, 0)))
        sigmas = np.zeros(len(self.free))
        sigmas[self.free] = np.sqrt(np.abs(np.diag(covariance))) * widening
        return self.unknowns.at(sigmas), widening


def _inverse(matrix: Array, damping: float = 1e-10) -> Array:
    scale = 1 / np.sqrt(np.maximum(np.diag(matrix), 1e-150))
    scales = np.outer(scale, scale)
    return np.asarray(np.linalg.inv(matrix * scales + damping * np.eye(len(matrix))) * scales)


def _total(planes: list[_Plane]) -> tuple[Array, Array]:
    chain = np.concatenate([plane.chain for plane in planes])
    information = chain.T @ np.concatenate([plane.information @ plane.chain for plane in planes])
    return information, np.concatenate([plane.score for plane in planes]) @ chain


def _linearise(model: StackModel, noise: Noise, unknowns: Unknowns, spots: Array, free: Unknowns) -> list[_Plane]:
    counts = model.counts(unknowns, spots)
    weights = (model.window.valid / np.sqrt(noise.variance(counts))).reshape(len(counts), -1)
    residuals = (model.window.counts - counts).reshape(weights.shape) * weights
    planes = []
    for (images, chain), weight, residual in zip(model.slopes(unknowns, spots, free), weights, residuals, strict=True):
        unit = weight.max() or 1.0  # keeps single precision in range, whatever the counts' unit
        images *= torch.from_numpy(weight / unit).float()
        information, score = images @ images.T, images @ torch.from_numpy(residual).float()
        planes.append(_Plane(information.double().numpy() * unit**2, score.double().numpy() * unit, chain))
    return planes


def solve(model: StackModel, noise: Noise, start: Unknowns, free: Unknowns, steps: int, tolerance: float) -> Solution:
    """Fit what `free` marks, until a step would gain under `tolerance` of the deviance that noise does not explain."""
    window, belief, (low, high) = model.window, prior(start), bounds(start)
    data, movable = window.counts[window.valid], free.vector() > 0
    perfect = noise.likelihood(data, data).sum()

    def evaluate(vector: Array) -> tuple[float, Array]:
        spots = model.spots(start.at(vector))
        counts = model.counts(start.at(vector), spots)[window.valid]
        return float(2 * (perfect - noise.likelihood(data, counts).sum()) + vector @ belief @ vector), spots

    vector, damping, planes, left, enough = start.vector(), _DAMPING, [], np.inf, 1.0
    cost, spots = evaluate(vector)
    for _ in range(steps):
        planes = _linearise(model, noise, start.at(vector), spots, free)
        information, score = _total(planes)
        information, score = information + belief, score - belief @ vector
        # Damping scales with the data's information alone: the tie between the shifts would freeze them.
        stiffness = np.diag(np.diag(information - belief))
        moving = movable & ~((vector <= low) & (score < 0)) & ~((vector >= high) & (score > 0))
        enough = 1 + tolerance * max(cost - 1.03 * data.size, 0)
        for attempt in range(6):
            step = _bounded_step(information + damping * stiffness, score, low - vector, high - vector, moving)
            promised = float(step @ (2 * score - information @ step))
            trial = np.clip(vector + step, low, high)
            trial_cost, trial_spots = evaluate(trial)
            gained = cost - trial_cost
            if attempt == 0:
                left = max(promised, gained)
                if np.linalg.norm(start.at(step).phase) < _SHORT and damping <= _DAMPING:
                    # A short step that gains what it promised has all but reached the minimum.
                    left *= min(0.03 + (1 - gained / max(promised, 1e-9)) ** 2, 1)
            if gained > 0:
                vector, cost, spots, damping = trial, trial_cost, trial_spots, damping / 10
            if gained > 0 or promised < enough:
                break
            damping = max(damping * 10, 1e-3)
        if left < enough or gained <= 0:
            break
    found = start.at(vector)
    return Solution(model, noise, found, movable, model.counts(found, spots), cost, planes, left / enough)


def _bounded_step(matrix: Array, score: Array, low: Array, high: Array, moving: Array) -> Array:
    """Newton's step, in which an unknown that would cross its bound stops there and the others make up for it."""
    step = np.zeros_like(score)
    while True:
        step[moving] = _inverse(matrix[np.ix_(moving, moving)]) @ (score - matrix @ (step * ~moving))[moving]
        crossing = moving & ((step < low) | (step > high))
        if not crossing.any():
            return step
        step, moving = np.clip(step, low, high), moving & ~crossing
