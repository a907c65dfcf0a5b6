"""How like the original a picture is, or can be made."""

from collections.abc import Iterator, Sequence

import numpy as np

from optibench.core.types import Array
from optibench.experiments.evaluation.evaluator import Evaluator, Finding, Score, Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.metrics import fidelity, mean_of


class Reconstruction(Evaluator):
    title, kind, headline = "Reconstruction", "attack", "SSIM"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.notes.append("Against the original, on 8-bit sRGB. Chance is a picture of the scene's mean colour.")

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        if pictures is not self.study.originals:
            yield from likeness(self.study.originals, pictures, self.scenes)


def likeness(originals: Pictures, pictures: Pictures, scenes: Sequence[int], how: str = "") -> Iterator[Score]:
    def blank(original: Array) -> tuple[float, float]:
        return fidelity(original, np.broadcast_to(original.mean((0, 1)).round().astype(np.uint8), original.shape))

    task = f"Comparing after {pictures.attack}" if pictures.attack else "Comparing"
    found = pictures.map(task, 1, scenes, lambda some: map(fidelity, originals.take(some), pictures.take(some)))
    chance = np.mean(originals.map("Comparing blanks", 1, scenes, lambda some: map(blank, originals.take(some))), 0)
    for column, metric in ((1, "SSIM"), (0, "PSNR, dB")):
        yield Score(metric, mean_of(np.array(found)[:, column]), float(chance[column]), how)
