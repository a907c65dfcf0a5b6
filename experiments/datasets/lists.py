"""Data sets that a text file lists: Flickr8k and VISPR."""

import re
from collections.abc import Sequence
from pathlib import Path

from optibench.core.errors import InputError
from optibench.experiments.datasets.reading import below, lines, parsing, read_json
from optibench.experiments.datasets.scenes import Scene, SceneSet

_CAPTION = re.compile(r'"?(.+?\.(?:jpe?g|png)(?:\.1)?)(?:#\d+)?"?(?:\s*[\t,;]\s*(.*)|\s+(.*))?', re.IGNORECASE)
_NO_PHOTO = "2258277193_586949ec62.jpg.1"  # the official captions name it, and the official archive lacks it


def read_flickr8k(photos: Path, labels: Sequence[Path]) -> SceneSet:
    """`labels` are the captions, as `Flickr8k.token.txt` or a table of photo and caption, and any lists of a split."""
    captions: dict[str, list[str]] = {}
    chosen: list[str] = []
    for file in labels:
        with parsing(file, "Flickr8k's captions, or a list of its photos"):
            for place, (number, line) in enumerate(lines(file)):
                if not (match := _CAPTION.fullmatch(line)):
                    if place:  # the first may name the columns
                        raise InputError(f"line {number} does not start with a photo's name")
                elif text := (match[2] or match[3] or "").strip("\t,; "):
                    quoted = len(text) > 1 and text[0] == text[-1] == '"' and '"' not in text[1:-1].replace('""', "")
                    captions.setdefault(match[1], []).append(text[1:-1].replace('""', '"') if quoted else text)
                else:
                    chosen.append(match[1])
    names = [name for name in dict.fromkeys(chosen or captions) if name != _NO_PHOTO]
    if bare := [name for name in names if name not in captions]:
        raise InputError(f"{bare[0]} has no caption; add Flickr8k.token.txt to the labels")
    return SceneSet([Scene(name, below(photos, name), {"captions": captions[name]}) for name in names])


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
