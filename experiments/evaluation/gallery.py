"""The scenes that a report shows, and the size of their faces."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import median

from PIL import Image

from optibench.experiments.evaluation.cache import digest
from optibench.experiments.evaluation.evaluator import Study
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.results import Shown
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.metrics import face_width, fidelity

_FOR_FACE_WIDTH = 24  # scenes


def spread(scenes: Sequence[int], count: int) -> list[int]:
    """So many, evenly from all, so that nobody chose them."""
    return sorted({scenes[n * len(scenes) // count] for n in range(count)} if scenes else ())


def choose_gallery(scenes: Scenes, count: int) -> list[int]:
    """If some scenes are faces and some are not, half of each."""
    faces = scenes.having("identity")
    rest = sorted(set(scenes.scored) - set(faces))
    chosen = spread(faces, count // 2 if rest else count)
    return spread(rest, count - len(chosen)) + chosen


def typical_face_width(study: Study) -> float | None:
    """Of the faces' scenes, if there are any."""
    some = spread(study.scenes.having("identity") or study.scenes.scored, _FOR_FACE_WIDTH)
    widths = [_face_width(study.originals, scene) for scene in some]
    return median(filter(None, widths)) if any(widths) else None


def _face_width(originals: Pictures, scene: int) -> int:
    return int(originals.cache.get(digest(originals.key(scene), "face"), lambda: face_width(originals[scene]) or 0))


def write_gallery(study: Study, every: Sequence[Pictures], folder: Path) -> list[Shown]:
    folder.mkdir(parents=True, exist_ok=True)
    shown = []
    for pictures, scene in product(every, study.gallery):
        picture, name = pictures[scene], f"{pictures.key(scene)}.png"
        Image.fromarray(picture).save(folder / name, compress_level=3)
        scores = fidelity(study.originals[scene], picture)._asdict()
        shown.append(Shown(view=pictures.view.facts.name, attack=pictures.attack, scene=scene, file=name, **scores))
    return shown
