"""What evaluators look at: a view's pictures, as they are or after an attack has restored them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from optibench.core.resampling import to_picture
from optibench.core.types import Array
from optibench.experiments.evaluation.cache import Cache, digest
from optibench.experiments.evaluation.view import View


@dataclass(frozen=True, eq=False)
class Pictures:
    """`pictures[scene]` is 8-bit sRGB in the original's shape, and `key(scene)` a hash of all that made it."""

    view: View
    attack: str | None
    key: Callable[[int], str]
    make: Callable[[int], Array]
    cache: Cache

    @classmethod
    def of(cls, view: View, cache: Cache) -> "Pictures":
        def plain(scene: int) -> Array:
            return to_picture(view.record(scene).inner)

        return cls(view, None, view.key, view.scenes.original if view.facts.kind == "original" else plain, cache)

    def restored(self, attack: str, version: Callable[[int], object], restore: Callable[[int], Array]) -> "Pictures":
        """Each is computed when it is first asked for, and kept."""

        def key(scene: int) -> str:
            return digest(self.key(scene), attack, version(scene))

        return Pictures(self.view, attack, key, lambda s: self.cache.get(key(s), lambda: restore(s)), self.cache)

    def __getitem__(self, scene: int) -> Array:
        return self.make(scene)

    def take(self, scenes: Iterable[int]) -> list[Array]:
        return list(map(self.make, scenes))

    def map(
        self,
        task: str,
        version: object,
        scenes: Sequence[int],
        compute: Callable[[list[int]], Iterable[ArrayLike]],
        batch: int = 8,
    ) -> list[Array]:
        """One array or text for each scene, from the cache or from `compute`, which is given batches of scenes.

        `task` and `version` must differ whenever the result for the same picture would.
        """
        return self.cache.map(task, {scene: digest(self.key(scene), task, version) for scene in scenes}, compute, batch)
