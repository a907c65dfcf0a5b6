"""A run as a torch `Dataset`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from optibench.core.errors import InputError
from optibench.core.resampling import to_planes
from optibench.core.storage.run import Run
from optibench.core.types import FilePath


class RunDataset(Dataset[dict[str, Any]]):
    """The captures that a run holds when this is made. Each worker of a `DataLoader` opens the file for itself.

    An item has the numbers `condition`, `scene` and `repeat`, and `capture`: linear light on the scene's pixels,
    as [R, G, B] × rows × columns. `original` is the scene in the same way, if the run holds it.

    Args:
        conditions: Names or numbers; by default all.
        raw: Give `capture` as the sensor's digital numbers, frames × rows × columns, and no original.
        size: Stretch both pictures to a square of so many pixels, so that scenes of any shape make a batch.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        conditions: Sequence[str | int] | None = None,
        raw: bool = False,
        size: int | None = None,
    ) -> None:
        if raw and size:
            raise InputError("raw frames are not resized; leave out `size`")
        self._path, self._raw, self._size = Path(path).absolute(), raw, size
        self._opened: dict[int, Run] = {}
        chosen = self.run.choose(conditions)
        self._items = np.concatenate([np.insert(np.argwhere(self.run.done(c)), 0, c, axis=1) for c in chosen])

    @property
    def run(self) -> Run:
        """For an item's labels: `dataset.run.labels(item["scene"])`."""
        if os.getpid() not in self._opened:
            self._opened[os.getpid()] = Run.open(self._path)
        return self._opened[os.getpid()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        condition, scene, repeat = self._items[index].tolist()
        capture, item = self.run.capture(condition, scene, repeat), {"condition": condition, "scene": scene}
        if self._raw:
            return item | {"repeat": repeat, "capture": torch.from_numpy(capture.raw.astype(np.int32))}
        item |= {"repeat": repeat, "capture": self._sized(torch.from_numpy(capture.develop()))}
        if self.run.has_original(scene):
            item["original"] = self._sized(torch.from_numpy(to_planes(self.run.scene(scene))))
        return item

    def _sized(self, image: Tensor) -> Tensor:
        if self._size is None:
            return image
        return torch.nn.functional.interpolate(image[None], (self._size,) * 2, mode="bilinear", antialias=True)[0]
