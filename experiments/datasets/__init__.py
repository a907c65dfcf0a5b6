"""Scenes to capture."""

from optibench.experiments.datasets.folders import EXAMPLE_PHOTOS, find_photos, read_photo

__all__ = ["EXAMPLE_PHOTOS", "find_photos", "read_photo"]
