"""The scenes that are scored, and the photos that attackers may learn from."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from optibench.core.storage.run import Run
from optibench.core.types import Array, Progress, Shape, tracked
from optibench.experiments.datasets import Scene, Source
from optibench.experiments.evaluation.cache import digest


class Scenes:
    """Scenes have their numbers in the run. The training photos, `others`, are numbered on from its last.

    No training photo has the name, the person or the pixels of any scene of the run.
    """

    def __init__(self, run: Run, scored: list[int], train: Sequence[Source], most: int, progress: Progress) -> None:
        self.run, self.scored, self._photos = run, scored, dict[int, Scene]()
        self.labels: dict[int, dict[str, Any]] = {scene: run.labels(scene) for scene in range(len(run.scene_names))}
        self.keys = {scene: digest(run.scene(scene)) for scene in tracked(scored, "Reading the scenes", progress)}
        self.shapes: dict[int, Shape] = dict(enumerate(map(tuple, run.scene_shapes.tolist())))
        self._longest = int(run.scene_shapes.max())
        names = {_stem(name) for name in run.scene_names}
        people = {labels["identity"].casefold() for labels in self.labels.values() if "identity" in labels}
        seen = set(self.keys.values())
        for source in train:
            photos = [p for p in source.read().scenes if _stem(p.name) not in names and not _people(p) & people]
            for photo in tracked(photos[:most], "Reading other photos", progress):
                pixels, labels = photo.read(self._longest)
                if (key := digest(pixels)) not in seen:
                    seen.add(key)
                    number = len(self.labels)
                    self._photos[number], self.labels[number], self.keys[number] = photo, labels, key
                    self.shapes[number] = len(pixels), pixels.shape[1]
        self.others = list(self._photos)

    def original(self, scene: int) -> Array:
        """8-bit sRGB."""
        return self._photos[scene].read(self._longest)[0] if scene in self._photos else self.run.scene(scene)

    def having(self, label: str, among: Sequence[int] | None = None) -> list[int]:
        """Of the scored scenes, unless others are given."""
        return [scene for scene in (self.scored if among is None else among) if label in self.labels[scene]]

    @cached_property
    def pairs(self) -> list[dict[str, Any]]:
        """The pairs of faces that are both scored, with scenes' numbers for their names."""
        numbers = {self.run.scene_names[scene]: scene for scene in self.scored}
        return [
            pair | {side: numbers[pair[side]] for side in ("first", "second")}
            for pair in self.run.shared_labels.get("pairs", ())
            if pair["first"] in numbers and pair["second"] in numbers
        ]

    @cached_property
    def halves(self) -> tuple[list[int], list[int]]:
        """An attacker learns from one half and is tested on the other, and then the other way round.

        One person's photos, the two of a pair, and copies of one photo are in the same half.
        """
        groups, firsts = DisjointSet(self.scored), dict[str, int]()
        for scene in self.scored:
            for mark in (self.keys[scene], self.labels[scene].get("identity", self.keys[scene])):
                groups.merge(scene, firsts.setdefault(mark, scene))
        for pair in self.pairs:
            groups.merge(pair["first"], pair["second"])
        subsets, halves = sorted(map(sorted, groups.subsets())), (list[int](), list[int]())
        shuffled = [subsets[index] for index in np.random.default_rng(0).permutation(len(subsets))]
        for subset in sorted(shuffled, key=len, reverse=True):
            min(halves, key=len).extend(subset)
        return sorted(halves[0]), sorted(halves[1])

    def taught(self, half: int) -> list[int]:
        """What the attacker of a half may learn from."""
        return self.halves[1 - half] + self.others


def _stem(name: str) -> str:
    return PurePosixPath(name).stem.casefold()


def _people(photo: Scene) -> set[str]:
    """Whom it may show. A plain folder has no labels, but faces lie in a person's folder or begin with the name."""
    marks = photo.labels.get("identity", ""), photo.file.parent.name, photo.file.stem.rpartition("_")[0]
    return {mark.casefold() for mark in marks}
