"""Ways to undo a protection."""

from optibench.experiments.attacks.least_squares import least_squares

__all__ = ["least_squares"]
