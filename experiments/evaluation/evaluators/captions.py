"""Whether a captioner can still describe the scenes."""

from collections.abc import Iterator

import numpy as np

from optibench.core.errors import ModelUnavailableError
from optibench.experiments.evaluation.cache import digest
from optibench.experiments.evaluation.evaluator import Evaluator, Finding, NotRunError, Remark, Score, Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.metrics import meteor, score_captions
from optibench.experiments.metrics.bootstrap import resampled
from optibench.experiments.networks import load_captioner

_NAMES = {"cider": "CIDEr", **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)}, "rouge_l": "ROUGE-L"}
_SHUFFLES = 10


class Captions(Evaluator):
    """The gallery of the run's own views is captioned even where it has no references to score against."""

    title, kind, headline = "Captions", "utility", "CIDEr"

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        if not study.settings.captioner:
            raise NotRunError("it was not asked for")
        labels = study.scenes.labels
        self.scenes = [scene for scene in self.scenes if labels[scene].get("captions")]
        self._references = [labels[scene]["captions"] for scene in self.scenes]
        self._model = load_captioner(study.settings.captioner)
        self.notes += [*self._model.notes, "Chance is the same captions on other scenes."]
        if not self.scenes:
            self.not_run["Caption scores"] = "no scene has reference captions"

    def score(self, pictures: Pictures) -> Iterator[Finding]:
        shown = self.study.gallery if pictures.view.facts.kind in ("original", "captured") else []
        scenes = list(dict.fromkeys(self.scenes + shown))
        caption, version, _ = self._model
        found = pictures.map("Captioning", version, scenes, lambda some: caption(pictures.take(some)))
        yield from (Remark(scene, str(text)) for scene, text in zip(scenes, found, strict=True))
        if not (captions := list(map(str, found[: len(self.scenes)]))):
            return
        turns = {1 + turn * (len(captions) - 1) // _SHUFFLES for turn in range(_SHUFFLES)}
        shuffled = [score_captions(captions[turn:] + captions[:turn], self._references).whole for turn in turns]
        scores = score_captions(captions, self._references).weighted(resampled(len(captions)))
        for key, name in _NAMES.items():
            yield Score(name, scores[key], float(np.mean([each[key] for each in shuffled])))
        try:
            key = digest("METEOR", captions, self._references)
            yield Score("METEOR", float(pictures.cache.get(key, lambda: meteor(captions, self._references)[0])))
        except ModelUnavailableError as error:
            self.not_run["METEOR"] = str(error)
