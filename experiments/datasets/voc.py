"""Pascal VOC."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from optibench.core.errors import InputError
from optibench.experiments.datasets.reading import lines, parsing, words
from optibench.experiments.datasets.scenes import Scene, SceneSet, box


def read_voc(root: Path, lists: Sequence[Path]) -> SceneSet:
    """`root` holds `JPEGImages` and `Annotations`. `lists` are of `ImageSets`; without one, every photo is taken."""
    notes = root / "Annotations"
    if not notes.is_dir():
        raise InputError(f"{root}: it has no folder Annotations; name the folder above that, such as VOC2012")
    names = [] if lists else sorted(file.stem for file in notes.glob("[!.]*.xml"))
    for file in lists:
        with parsing(file, "a list of VOC's photos"):
            rows = (words(line) for _, line in lines(file))
            names += [name for name, *present in rows if present != ["-1"]]  # a class's list marks its absence so
    scenes = [_scene(root, name) for name in dict.fromkeys(names)]
    found = sorted({each["category"] for scene in scenes for each in scene.labels["boxes"]})
    return SceneSet(scenes, {"categories": [{"id": number, "name": name} for number, name in enumerate(found, 1)]})


def _scene(root: Path, name: str) -> Scene:
    file = root / "Annotations" / f"{name}.xml"
    with parsing(file, "a VOC annotation"):
        note, boxes = ElementTree.parse(file).getroot(), []
        for thing in note.findall("object"):
            left, top, right, bottom = (
                float(_text(thing, f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")
            )
            difficult = thing.findtext("difficult", "0").strip() == "1"
            # VOC counts from 1, and both ends belong to the box.
            boxes.append(
                box(left - 1, top - 1, right - left + 1, bottom - top + 1, _text(thing, "name"), difficult=difficult)
            )
        size = float(_text(note, "size/width")), float(_text(note, "size/height"))
    return Scene(f"{name}.jpg", root / "JPEGImages" / f"{name}.jpg", {"id": name, "boxes": boxes}, size)


def _text(element: ElementTree.Element, path: str) -> str:
    if (text := element.findtext(path)) is None:
        raise KeyError(path)
    return text.strip()
