"""Scenes to capture, and their labels."""

from optibench.experiments.datasets.folders import EXAMPLE_PHOTOS, find_photos, read_photo
from optibench.experiments.datasets.scenes import Scene, SceneSet
from optibench.experiments.datasets.sources import Source, read_sources

__all__ = ["EXAMPLE_PHOTOS", "Scene", "SceneSet", "Source", "find_photos", "read_photo", "read_sources"]
