"""A scene with its labels, whatever data set it is from."""

from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

from optibench.core.errors import InputError
from optibench.core.types import Array
from optibench.experiments.datasets.folders import read_photo

_SAME_ASPECT = 0.02


@dataclass(frozen=True, eq=False)
class Scene:
    """`size` is the width and height on which the boxes were drawn.

    `labels` may hold `id`, `split`, `captions`, `identity`, `attributes` and `boxes`. A box has `bbox` (x, y, width
    and height, from 0), `category`, `area`, `crowd` and `difficult`.
    """

    name: str
    file: Path
    labels: dict[str, Any] = field(default_factory=dict)
    size: tuple[float, float] | None = None

    def read(self, longest: int | None = None) -> tuple[Array, dict[str, Any]]:
        """The photo, and its labels with the boxes on its pixels."""
        pixels = read_photo(self.file, longest)
        if self.size is None or not self.labels.get("boxes"):
            return pixels, self.labels
        if not self._fits(pixels):  # some tools draw boxes before a photo is turned upright
            pixels = read_photo(self.file, longest, upright=False)
        if not self._fits(pixels):
            raise InputError(
                f"{self.file}: its boxes were drawn on {self.size[0]:g} × {self.size[1]:g} pixels, which is another "
                "shape than the photo's; was it cropped?"
            )
        across, down = pixels.shape[1] / self.size[0], pixels.shape[0] / self.size[1]

        def scaled(box: dict[str, Any]) -> dict[str, Any]:
            x, y, width, height = box["bbox"]
            return box | {
                "bbox": [x * across, y * down, width * across, height * down],
                "area": box["area"] * across * down,
            }

        return pixels, self.labels | {"boxes": [scaled(box) for box in self.labels["boxes"]]}

    def _fits(self, pixels: Array) -> bool:
        width, height = self.size or (1, 1)
        rows, columns, _ = pixels.shape
        return bool(abs(columns * height - rows * width) <= _SAME_ASPECT * rows * width + max(width, height))


@dataclass(frozen=True, eq=False)
class SceneSet:
    """`shared` may hold `categories` (each with `id` and `name`), `attributes`, and `pairs` of scenes' names (each with
    `first`, `second`, `same` and `fold`).
    """

    scenes: list[Scene]
    shared: dict[str, Any] = field(default_factory=dict)

    def only(self, scenes: list[Scene]) -> "SceneSet":
        """A pair that loses a scene is left out."""
        names, shared = {scene.name for scene in scenes}, dict(self.shared)
        if "pairs" in shared:
            shared["pairs"] = [pair for pair in shared["pairs"] if {pair["first"], pair["second"]} <= names]
        return SceneSet(scenes, shared)


def box(x: float, y: float, width: float, height: float, category: str, **more: Any) -> dict[str, Any]:
    if not all(map(isfinite, (x, y, width, height))):
        raise InputError(f"a box of a {category} holds NaN or an infinite value")
    corner, size = [float(x), float(y)], [float(width), float(height)]
    return {
        "bbox": corner + size,
        "category": category,
        "area": size[0] * size[1],
        "crowd": False,
        "difficult": False,
    } | more
