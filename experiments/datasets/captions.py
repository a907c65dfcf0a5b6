"""A file of reference captions, and one of a captioner's results, in COCO's formats."""

from pathlib import Path
from typing import Any, NamedTuple

from optibench.core.errors import InputError
from optibench.core.types import FilePath
from optibench.experiments.datasets.reading import parsing, read_json


class Captioned(NamedTuple):
    ids: list[str]
    candidates: list[str]
    references: list[list[str]]


def read_captioned(references: FilePath, results: FilePath) -> Captioned:
    """The images that have a result, in the results' order. The references may also be a Karpathy file."""
    known, made = _captions(Path(references)), _captions(Path(results))
    for image, captions in made.items():
        if len(captions) > 1:
            raise InputError(
                f"{results}: image {image} has {len(captions)} captions; the references come first, then the results"
            )
        if image not in known:
            raise InputError(f"{results}: image {image} has no reference in {references}")
    return Captioned(list(made), [captions[0] for captions in made.values()], [known[image] for image in made])


def _captions(file: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with parsing(file, "a JSON file of COCO's captions"):
        for image, caption in _pairs(read_json(file)):
            if not isinstance(caption, str) or image is None:
                raise InputError(f"image {image} needs an id, and text as its caption")
            found.setdefault(str(image).strip().removesuffix(".0"), []).append(caption)
        if not found:
            raise InputError("it holds no caption")
    return found


def _pairs(content: Any) -> list[tuple[Any, Any]]:
    if isinstance(content, dict) and "annotations" not in content:
        return [(i.get("cocoid", i.get("imgid")), s["raw"]) for i in content["images"] for s in i["sentences"]]
    return [
        (note["image_id"], note["caption"])
        for note in (content if isinstance(content, list) else content["annotations"])
    ]
