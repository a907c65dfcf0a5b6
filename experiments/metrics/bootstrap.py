"""Intervals by resampling. A figure is computed once for each row of weights: first as it is, then for each draw."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.types import Array

DRAWS = 1000
_FEWEST = 5  # things, of which to tell a spread


@lru_cache(maxsize=4)
def resampled(count: int) -> Array:
    """How often each of so many things is drawn. The draws depend on the count alone, so that figures are paired."""
    generator, weights = np.random.default_rng(0), np.ones((1 + DRAWS * (count >= _FEWEST), count), np.float32)
    for row in weights[1:]:
        row[:] = np.bincount(generator.integers(count, size=count), minlength=count)
    weights.setflags(write=False)
    return weights


def resampled_pairs(people: Array) -> Array:
    """Weights for pairs (rows of two names), by drawing the people. Two people's pair counts for each meeting."""
    names, numbers = np.unique(people, return_inverse=True)
    weights, (first, second) = resampled(len(names)), numbers.reshape(-1, 2).T
    return np.asarray(weights[:, first] * np.where(first == second, 1, weights[:, second]), np.float32)


def mean_of(values: ArrayLike, weights: Array | None = None) -> Array:
    """The mean of one value for each scene, as it is and in each draw."""
    values = np.asarray(values, float)
    weights = resampled(len(values)) if weights is None else weights
    return ratio(weights @ values, weights.sum(1))


def ratio(above: ArrayLike, below: ArrayLike) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(above / np.where(np.equal(below, 0), np.nan, below))


def mean_over(figures: ArrayLike) -> Array:
    """The mean of several figures' draws. A draw leaves out those that it cannot tell."""
    return ratio(np.nansum(figures, 0), np.isfinite(figures).sum(0))


def interval(draws: Array) -> tuple[float, float] | None:
    """The central 95 %. There is none if the draws were not made, or mostly failed."""
    finite = draws[1:][np.isfinite(draws[1:])]
    if len(finite) < DRAWS // 2:
        return None
    low, high = np.quantile(finite, (0.025, 0.975)).tolist()
    return low, high
