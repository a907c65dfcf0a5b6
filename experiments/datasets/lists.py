"""Data sets that a text file lists: Flickr8k and VISPR."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from optibench.core.errors import InputError
from optibench.experiments.datasets.reading import below, lines, parsing, read_json
from optibench.experiments.datasets.scenes import Scene, SceneSet

_PHOTO = re.compile(r"(.+\.(?:jpe?g|png)(?:\.1)?)(?:#\d+)?", re.IGNORECASE)
_NO_PHOTO = "2258277193_586949ec62.jpg.1"  # the official captions name it, and the official archive lacks it


def read_flickr8k(photos: Path, labels: Sequence[Path]) -> SceneSet:
    """`labels` are the captions, as `Flickr8k.token.txt` or a table of photo and caption, and any lists of a split."""
    captions: dict[str, list[str]] = {}
    chosen: list[str] = []
    for file in labels:
        with parsing(file, "Flickr8k's captions, or a list of its photos"):
            for name, caption in _captioned(file):
                (captions.setdefault(name, []) if caption else chosen).append(caption or name)
    names = [name for name in dict.fromkeys(chosen or captions) if name != _NO_PHOTO]
    if bare := [name for name in names if name not in captions]:
        raise InputError(f"{bare[0]} has no caption; add Flickr8k.token.txt to the labels")
    return SceneSet([Scene(name, below(photos, name), {"captions": captions[name]}) for name in names])


def _captioned(file: Path) -> Iterator[tuple[str, str]]:
    """Each line's photo, and its caption if it has one. A table's heading says which column holds the captions."""
    numbered = lines(file)
    mark = next((mark for mark in "\t;," if any(mark in line for _, line in numbered[:1])), "\t")
    quoting: Literal[0, 3] = (
        csv.QUOTE_NONE if mark == "\t" and "#" in numbered[0][1] else csv.QUOTE_MINIMAL
    )  # the official file's are text
    rows = [
        [" ".join(cell.split()) for cell in next(csv.reader([line], delimiter=mark, quoting=quoting))]
        for _, line in numbered
    ]
    heading = [cell.lower() for cell in rows[0]]
    column = next((heading.index(name) for name in ("caption", "comment") if name in heading), None)
    for (number, _), row in list(zip(numbered, rows, strict=True))[column is not None :]:
        photo = next(filter(None, map(_PHOTO.fullmatch, row)), None)
        if photo is None or any(row[2 if column is None else len(heading) :]):
            raise InputError(
                f"line {number} is not a photo's name and one caption; a caption with a {mark!r} needs quotes"
            )
        yield photo[1], "".join(row[1:2] if column is None else row[column : column + 1])


def read_vispr(root: Path, labels: Sequence[Path]) -> SceneSet:
    """`labels` list one JSON file for each photo. Those paths, and the photos', start at `root`."""
    scenes = []
    for file in labels:
        with parsing(file, "a list of VISPR's annotations"):
            notes = [below(root, line.strip('",;')) for _, line in lines(file)]
        for note in notes:
            with parsing(note, "a VISPR annotation"):
                content = read_json(note)
                path, attributes = below(root, content["image_path"]), content["labels"]
                if not isinstance(attributes, list):
                    raise InputError("its labels must be a list of attributes")
                scenes.append(
                    Scene(path.name, path, {"id": content.get("id"), "attributes": list(map(str, attributes))})
                )
    return SceneSet(scenes, {"attributes": sorted({name for scene in scenes for name in scene.labels["attributes"]})})
