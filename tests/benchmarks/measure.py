"""Rows of a benchmark, and timing."""

import statistics
import time
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    value: float
    target: str
    met: bool


def at_least(name, value, target):
    return Row(name, float(value), f">= {target:g}", bool(value >= target))


def at_most(name, value, target):
    return Row(name, float(value), f"<= {target:g}", bool(value <= target))


def race(*contenders, rounds=7, calls=10):
    """Median seconds per call of each. They take turns, with a pause in which the other's threads go idle."""
    times = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, found in zip(contenders, times, strict=True):
            time.sleep(0.15)
            contender()
            start = time.perf_counter()
            for _ in range(calls):
                contender()
            found.append((time.perf_counter() - start) / calls)
    return [statistics.median(found) for found in times]
