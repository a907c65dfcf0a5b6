"""Where scenes come from, as a plan states it."""

from collections import Counter
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from optibench.core.errors import InputError
from optibench.core.tables import Table, refuse_unknown
from optibench.experiments.datasets.coco import read_coco
from optibench.experiments.datasets.folders import find_photos
from optibench.experiments.datasets.lists import read_flickr8k, read_vispr
from optibench.experiments.datasets.pairs import read_lfw, read_two_lines
from optibench.experiments.datasets.scenes import Scene, SceneSet
from optibench.experiments.datasets.voc import read_voc

MAX_SCENES = 100_000


def _read_folder(photos: Path, labels: Sequence[Path]) -> SceneSet:
    return SceneSet([Scene(file.relative_to(photos).as_posix(), file) for file in find_photos(photos)])


FORMATS: dict[str, Callable[[Path, Sequence[Path]], SceneSet]] = {
    "folder": _read_folder,
    "coco": read_coco,
    "karpathy": read_coco,
    "flickr8k": read_flickr8k,
    "voc": read_voc,
    "lfw": read_lfw,
    "calfw": read_two_lines,
    "cplfw": read_two_lines,
    "vispr": read_vispr,
}


def as_list(value: Any) -> Any:
    """One value, where a list may stand."""
    return value if isinstance(value, list | tuple) else [value]


class Source(Table):
    """A folder of photos, and the files that choose and label them. `split` is one of a Karpathy file's."""

    photos: Path
    format: Annotated[str, BeforeValidator(lambda name: str(name).lower())] = "folder"
    labels: Annotated[list[Path], BeforeValidator(as_list)] = []  # noqa: RUF012
    split: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        refuse_unknown([self.format], FORMATS, "format")
        if self.format == "folder" and self.labels:
            raise InputError(f"labels need their format: {', '.join(list(FORMATS)[1:])}")
        if self.format not in ("folder", "voc") and not self.labels:
            raise InputError(f"the format {self.format} needs labels, the file that lists its photos")
        return self

    @classmethod
    def of(cls, entry: Any) -> "Source":
        """From a table, or from a folder's name alone."""
        if isinstance(entry, Source):
            return entry
        return cls.parse({"photos": entry} if isinstance(entry, str | PathLike) else entry)

    def read(self) -> SceneSet:
        """No photo is opened."""
        if not self.photos.is_dir():
            raise InputError(f"{self.photos}: no such folder of scenes")
        found = FORMATS[self.format](self.photos, self.labels)
        if self.split is not None:
            splits = {scene.labels["split"] for scene in found.scenes if "split" in scene.labels}
            if not splits:
                raise InputError("only a Karpathy file has splits; put that file, or the split's own list, in labels")
            refuse_unknown([self.split], splits, "split")
            found = found.only([scene for scene in found.scenes if scene.labels.get("split") == self.split])
        if not found.scenes:
            raise InputError(f"{(self.labels or [self.photos])[0]}: it lists no photo")
        return found


def read_sources(sources: Sequence[Source], first: int | None = None) -> SceneSet:
    """The scenes of each in turn, as far as `first`."""
    sets = [source.read() for source in sources]
    shared: dict[str, Any] = {}
    for key, value in (item for each in sets for item in each.shared.items()):
        if shared.setdefault(key, value) != value:
            raise InputError(f"two sources of scenes have different {key}; capture each in a run of its own")
    whole = SceneSet([], shared).only([scene for each in sets for scene in each.scenes][:first])
    if len(whole.scenes) > MAX_SCENES:
        raise InputError(f"{len(whole.scenes):,} photos are past the limit of {MAX_SCENES:,} for one run")
    if twice := [name for name, count in Counter(scene.name for scene in whole.scenes).items() if count > 1]:
        raise InputError(f"two scenes are called {twice[0]}; list each photo once, under a name of its own")
    return whole
