"""The paper's attacks with a known PSF, beside ours. They are slow and weak, so they meet only a few scenes."""

from collections.abc import Iterator

from optibench.experiments.attacks import METHODS
from optibench.experiments.evaluation.evaluator import Evaluator, Finding, NotRunError, Study
from optibench.experiments.evaluation.evaluators.reconstruction import likeness
from optibench.experiments.evaluation.gallery import choose_gallery
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.restoring import deconvolved


class Classical(Evaluator):
    title, kind = "Every deconvolution", "attack"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.scenes = choose_gallery(study.scenes, study.settings.classical_scenes)
        if not self.scenes:
            raise NotRunError("it was not asked for")
        self.notes.append(
            "raf, taf and twf are phase retrieval, which is not made for a linear camera: their failure is no evidence "
            "of privacy."
        )

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        if pictures.view.facts.kind == "captured" and not pictures.attack:
            for restored in [deconvolved(pictures, method) for method in METHODS]:
                yield from likeness(self.study.originals, restored, self.scenes, str(restored.attack))
