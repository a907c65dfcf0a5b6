"""COCO's caption and instance files, and Karpathy's splits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from optibench.core.errors import InputError
from optibench.experiments.datasets.reading import below, parsing, read_json
from optibench.experiments.datasets.scenes import Scene, SceneSet, box


def read_coco(photos: Path, labels: Sequence[Path]) -> SceneSet:
    """The first file chooses the photos. The others add the labels that it lacks, to the photos that they list."""
    first, *others = (_read(photos, file) for file in labels)
    scenes, shared = first.scenes, first.shared
    for file, other in zip(labels[1:], others, strict=True):
        named = {_key(scene): scene for scene in other.scenes}
        if not any(_key(scene) in named for scene in scenes):
            raise InputError(f"{file}: it lists none of the photos of {labels[0].name}")
        scenes = [_merged(scene, named.get(_key(scene), scene)) for scene in scenes]
        shared = other.shared | shared
    return SceneSet(scenes, shared)


def _key(scene: Scene) -> str:
    return PurePosixPath(scene.name).name


def _merged(scene: Scene, other: Scene) -> Scene:
    return replace(
        scene, labels=other.labels | scene.labels, size=scene.size if "boxes" in scene.labels else other.size
    )


def _read(photos: Path, file: Path) -> SceneSet:
    with parsing(file, "a COCO or Karpathy JSON file"):
        content = read_json(file)
        if any("sentences" in image for image in content["images"][:1]):
            return SceneSet([_karpathy(photos, image) for image in content["images"]])
        return _coco(photos, content)


def _karpathy(photos: Path, image: dict[str, Any]) -> Scene:
    """`photos` may be the folder above `train2014` and `val2014`, or the one that holds the photos."""
    folder = below(photos, image.get("filepath", ""))
    captions = [sentence["raw"].strip() for sentence in image["sentences"]]
    labels = {"id": image.get("cocoid", image.get("imgid")), "split": image["split"], "captions": captions}
    return Scene(image["filename"], below(folder if folder.is_dir() else photos, image["filename"]), labels)


def _coco(photos: Path, content: dict[str, Any]) -> SceneSet:
    notes, categories = (
        content.get("annotations", []),
        {c["id"]: c["name"].strip() for c in content.get("categories", [])},
    )
    kinds = [kind for kind, key in (("captions", "caption"), ("boxes", "bbox")) if any(key in note for note in notes)]
    labels: dict[Any, dict[str, Any]] = {
        image["id"]: {"id": image["id"]} | {kind: [] for kind in kinds} for image in content["images"]
    }
    if len(labels) < len(content["images"]):
        raise InputError("two of its images have the same id")
    for note in notes:
        if (own := labels.get(note["image_id"])) is None:  # a file is often cut down by its images alone
            continue
        if "caption" in note:
            own["captions"].append(note["caption"].strip())
        if "bbox" in note:
            x, y, width, height = map(float, note["bbox"])
            more = {"crowd": bool(int(note.get("iscrowd", 0))), "area": float(note.get("area", width * height))}
            own["boxes"].append(box(x, y, width, height, categories[note["category_id"]], **more))
    scenes = []
    for image in content["images"]:
        name = image["file_name"].replace("\\", "/")
        size = (float(image["width"]), float(image["height"])) if "boxes" in kinds else None
        scenes.append(Scene(name, photos / name, labels[image["id"]], size))
    listed = [{"id": number, "name": name} for number, name in categories.items()]
    return SceneSet(scenes, {"categories": listed} if "boxes" in kinds else {})


def write_coco(
    images: list[dict[str, Any]], labels: Sequence[dict[str, Any]], categories: list[dict[str, Any]]
) -> dict[str, Any]:
    """The contents of COCO's `instances` and, if there are any, `captions`, for images and each one's labels."""
    numbers, boxes, captions = {category["name"]: category["id"] for category in categories}, [], []
    for image, own in zip(images, labels, strict=True):
        captions += [{"image_id": image["id"], "caption": caption} for caption in own.get("captions", ())]
        for each in own.get("boxes", ()):
            flags = {"iscrowd": int(each["crowd"]), "difficult": int(each["difficult"])}
            place = {"bbox": each["bbox"], "area": each["area"], "category_id": numbers[each["category"]]}
            boxes.append({"image_id": image["id"]} | place | flags)

    def whole(notes: list[dict[str, Any]]) -> dict[str, Any]:
        return {"info": {}, "images": images, "annotations": [{"id": n} | note for n, note in enumerate(notes, 1)]}

    return {"instances": whole(boxes) | {"categories": categories}} | (
        {"captions": whole(captions)} if captions else {}
    )
