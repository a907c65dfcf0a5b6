"""The captioned pictures to learn from and to be scored on."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from optibench.core.errors import InputError
from optibench.core.resampling import to_picture
from optibench.core.storage.run import Run
from optibench.core.types import Array
from optibench.experiments.datasets import Source, read_photo
from optibench.experiments.design.config import Captures, Design

_REMEMBERED = 1 << 30  # bytes of pictures
_HELD_OUT = 10  # one picture in so many, if no others are named for validation


class Photo(NamedTuple):
    """`read` gives 8-bit sRGB, no larger than the scene."""

    name: str
    captions: list[str]
    read: Callable[[], Array]


class Splits(NamedTuple):
    train: list[Photo]
    validation: list[Photo]
    test: list[Photo]
    simulated: bool


def only_condition(run: Run, condition: str | int | None) -> int:
    if condition is None and len(run.conditions) > 1:
        raise InputError(f"{run.path}: name a `condition`, one of {', '.join(repr(c.name) for c in run.conditions)}")
    return run.choose([condition or 0])[0]


def open_splits(config: Design, stack: ExitStack) -> Splits:
    """Pictures without captions are left out. One that is in two splits is refused."""
    size, simulated = config.scene_size, list[bool]()

    @lru_cache(_REMEMBERED // (3 * size * size))
    def kept(read: Callable[[], Array]) -> Array:
        picture = Image.fromarray(read())
        if config.square:
            picture = picture.resize((size, size))
        picture.thumbnail((size, size))
        return np.asarray(picture)

    def of(entry: Source | Captures) -> list[Photo]:
        if isinstance(entry, Source):
            longest = None if config.square else size
            return [
                Photo(s.name, s.labels.get("captions", []), partial(read_photo, s.file, longest))
                for s in entry.read().scenes
            ]
        run = stack.enter_context(Run.open(entry.run))
        index = only_condition(run, entry.condition)
        simulated.append(run.simulated)
        return [
            Photo(run.scene_names[scene], run.labels(scene).get("captions", []), partial(_developed, run, index, scene))
            for scene in run.captured(index)
        ]

    def split(name: str, entries: Sequence[Source | Captures]) -> list[Photo]:
        photos = [p._replace(read=partial(kept, p.read)) for entry in entries for p in of(entry) if p.captions]
        if entries and not photos:
            raise InputError(f"{name}: none of its pictures has a caption; give their `format` and `labels`")
        return photos

    train, validation, test = (split(name, getattr(config, name)) for name in Splits._fields[:3])
    if not validation:
        held = set(list(dict.fromkeys(map(_key, train)))[1::_HELD_OUT])
        validation, train = ([photo for photo in train if (_key(photo) in held) == side] for side in (True, False))
    if not validation:
        raise InputError("train: one picture is too few")
    taught, checked, tested = (set(map(_key, photos)) for photos in (train, validation, test))
    if twice := sorted(taught & checked | taught & tested | checked & tested):
        raise InputError(f"{twice[0]} is in two of train, validation and test, as {len(twice) - 1} more pictures are")
    return Splits(train, validation, test, any(simulated))


def _key(photo: Photo) -> str:
    return PurePosixPath(photo.name).name.casefold()


def _developed(run: Run, condition: int, scene: int) -> Array:
    return to_picture(run.capture(condition, scene).develop())
