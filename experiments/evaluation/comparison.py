"""The views that a run is compared in: the originals, its conditions and their simulations, and the baselines."""

from collections.abc import Mapping

import torch

from optibench.core.optics import blur_diameter
from optibench.core.storage.conditions import unused_name
from optibench.core.types import Array
from optibench.experiments.evaluation.cache import Cache
from optibench.experiments.evaluation.captured import Captured, Imported
from optibench.experiments.evaluation.protections import Blurred, LowResolution, Noise
from optibench.experiments.evaluation.results import ViewFacts
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.evaluation.settings import Settings
from optibench.experiments.evaluation.view import View

_DEFOCUS = 48.0  # scene pixels, for a run whose blur is unknown


def make_views(scenes: Scenes, conditions: Mapping[int, Array], settings: Settings, kept: Cache) -> list[View]:
    through = scenes.run.provenance["through"]
    own = [(Imported if through == "import" else Captured)(scenes, *each, kept) for each in conditions.items()]
    lenses = [view for view in own if view.facts.kind == "captured"]
    views: list[View] = [View(ViewFacts(name="original", kind="original"), scenes, None)]
    views += [view for view in own if view not in lenses]
    for lens in lenses:
        views.append(lens)
        if lens.protection and through in ("bench", "import"):
            twin = {"name": f"{lens.facts.name}, by its PSF", "kind": "simulated", "simulated": True}
            views.append(View(lens.facts.model_copy(update=twin), scenes, lens.protection, lens))
    if settings.baselines:
        like = next((lens for lens in lenses if lens.facts.blur), None)
        noise = (like and like.noise) or Noise.usual()
        disc = Blurred.defocus(settings.defocus or max((like and like.facts.blur) or _DEFOCUS, 2), noise)
        blur = blur_diameter(torch.from_numpy(disc.kernel[1]))
        about = ViewFacts(name="defocus", kind="baseline", simulated=True, blur=blur, noise=noise.at_grey)
        views.append(View(about, scenes, disc))
        views.append(View(ViewFacts(name="16 × 16 pixels", kind="baseline", simulated=True), scenes, LowResolution()))
    taken = {view.facts.name for view in own}
    for view in (view for view in views if view not in own):  # a lens may have one of their names
        view.facts.name = unused_name(view.facts.name, taken)
    return views
