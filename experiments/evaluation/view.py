"""One way in which the scenes are seen."""

import numpy as np

from optibench.core.types import Roi, Shape
from optibench.experiments.attacks.restoration import Recording
from optibench.experiments.evaluation.cache import digest
from optibench.experiments.evaluation.protections import Protection
from optibench.experiments.evaluation.results import ViewFacts
from optibench.experiments.evaluation.scenes import Scenes


class View:
    """Scenes through a protection.

    Attributes:
        protection: How any other photo would be seen, if that is known.
        teacher: The view that its attackers learn from: itself, or the condition that it simulates.
    """

    def __init__(
        self, facts: ViewFacts, scenes: Scenes, protection: Protection | None, teacher: "View | None" = None
    ) -> None:
        self.facts, self.scenes, self.protection, self.teacher = facts, scenes, protection, teacher or self

    def key(self, scene: int) -> str:
        return digest(self.scenes.keys[scene], self.protection and self.protection.key)

    def shape(self, scene: int) -> Shape:
        """Of its recording."""
        return self.computed_shape(scene)

    def computed_shape(self, scene: int) -> Shape:
        """Of the recording that its protection would make."""
        return Roi(0, 0, *self.scenes.shapes[scene]).grown(self.protection.margin if self.protection else 0).shape

    def record(self, scene: int) -> Recording:
        assert self.protection
        return self.protection.record(self.scenes.original(scene), np.random.default_rng(int(self.key(scene), 16)))

    def seen(self, scenes: list[int]) -> list[int]:
        """Those that it can show. Training photos need a known protection."""
        clear = self.facts.kind == "original"
        return [scene for scene in scenes if clear or self.protection or scene < len(self.scenes.run.scene_names)]
