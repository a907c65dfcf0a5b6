"""A run from another camera's pictures."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from skimage.transform import ProjectiveTransform

from optibench.core import geometry
from optibench.core.errors import InputError
from optibench.core.files import naming
from optibench.core.records import Capture, Footprint, Response
from optibench.core.storage.conditions import Condition
from optibench.core.storage.recorder import Contents, Recorder, refuse_existing
from optibench.core.types import Array, FilePath, Progress, Roi, Shape, silent, tracked
from optibench.experiments.capture.blurs import blur_figures
from optibench.experiments.capture.inputs import Photos
from optibench.experiments.datasets import SceneSet, Source, find_photos, read_sources
from optibench.experiments.datasets.pictures import WHITE, read_light, read_psf

_SAME_ASPECT = 0.03


def import_run(
    pictures: FilePath,
    out: FilePath,
    *,
    scenes: Source | None = None,
    psf: FilePath | None = None,
    name: str | None = None,
    encoding: str | None = None,
    corners: Sequence[tuple[float, float]] | None = None,
    in_order: bool = False,
    scene_size: int = 256,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Make a run of one condition from a folder of pictures, and return its summary.

    Args:
        scenes: The originals. A picture goes with the scene of its own name; or, `in_order`, of its place.
        psf: A picture of a point, on the same pixels.
        encoding: `srgb` or `linear`. It must be stated for 16-bit pictures.
        corners: The x and y of the scenes' frame in every picture: top left, top right, bottom right, bottom left.
            A scene fills that frame as a slide show's does. By default each picture is cropped to its scene.
    """
    refuse_existing(out)
    root = Path(pictures)
    files = [file for file in find_photos(root, (".npy",)) if not (psf and file.resolve() == Path(psf).resolve())]
    names, photos = [file.relative_to(root).as_posix() for file in files], None
    if scenes is not None:
        found, files = _matched(read_sources([scenes]), dict(zip(names, files, strict=True)), in_order)
        names, photos = [scene.name for scene in found.scenes], Photos.open(found, scene_size, progress)
    psfs = {} if psf is None else {"screen": read_psf(Path(psf), encoding)}
    with ThreadPoolExecutor() as pool:
        opened = pool.map(lambda file: read_light(file, encoding).shape[1:], files)
        sizes: list[Shape] = [
            size for size, _ in zip(opened, tracked(files, "Opening pictures", progress), strict=True)
        ]
    if corners is not None and len(set(sizes)) > 1:
        raise InputError("the pictures have different sizes, so no corners can hold for them all")
    footprints = []
    for index, (file, size) in enumerate(zip(files, sizes, strict=True)):
        with naming(file):
            footprints.append(_footprint(size, photos and photos.shapes[index], corners, scene_size))
    reach = psfs["screen"].reach if psfs else 0
    rois = [
        place.on_sensor().grown(reach + 2).overlap(Roi(0, 0, *size))
        for place, size in zip(footprints, sizes, strict=True)
    ]
    whole = geometry.bounding(np.vstack([geometry.corners(roi) for roi in rois]))
    response = Response.plain(WHITE, 0.0, WHITE)
    condition = Condition(name or root.resolve().name, whole, 3, len(files), scale=footprints[0].scale, psfs=psfs)
    if psfs:
        condition = replace(condition, **blur_figures(psfs["screen"], condition.scale))
    stated = {"pictures": str(root), "psf": psf and str(psf), "encoding": encoding, "corners": corners}
    contents = Contents(
        names=names,
        shapes=[place.shape for place in footprints],
        labels=photos.labels if photos else [{}] * len(files),
        shared_labels=photos.found.shared if photos else {},
        conditions=[condition],
        response=response,
        simulated=False,
        provenance={"through": "import", "import": stated | {"files": [file.name for file in files]}},
    )
    with Recorder.create(out, contents, photos.originals() if photos else ()) as run:
        for index in tracked(range(len(files)), "Importing", progress):
            light = read_light(files[index], encoding)
            raw = light[:, *rois[index].within(Roi(0, 0, *sizes[index]))]
            capture = Capture(raw, rois[index], footprints[index], response, reach, np.nan)
            run.commit(
                [run.entry(0, index, 0, capture, saturated=capture.saturated, unix_time_s=files[index].stat().st_mtime)]
            )
        run.log("complete")
        return run.summary()


def _matched(found: SceneSet, files: dict[str, Path], in_order: bool) -> tuple[SceneSet, list[Path]]:
    """The scenes that have a picture, and those pictures. A picture that has no scene is an error."""
    if in_order:
        if len(files) != len(found.scenes):
            raise InputError(f"{len(files)} pictures cannot go in order with {len(found.scenes)} scenes")
        return found, [files[name] for name in sorted(files, key=_by_number)]

    def keys(name: str) -> tuple[str, str]:
        path = PurePosixPath(name.casefold())
        return str(path.with_suffix("")), path.stem

    uses = Counter(key for scene in found.scenes for key in set(keys(scene.name)))
    known = {key: scene.name for scene in found.scenes for key in keys(scene.name) if uses[key] == 1}
    chosen: dict[str, Path] = {}
    for name, file in files.items():
        scene = next((known[key] for key in keys(name) if key in known), None)
        if scene is None:
            raise InputError(f"{file}: no one scene has its name; rename it, or match them by place with --in-order")
        if chosen.setdefault(scene, file) != file:
            raise InputError(f"{file} and {chosen[scene]} are both of the scene {scene}")
    kept = found.only([scene for scene in found.scenes if scene.name in chosen])
    return kept, [chosen[scene.name] for scene in kept.scenes]


def _by_number(name: str) -> list[str | int]:
    """So that picture 10 comes after picture 9."""
    return [int(part) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", name)]


def _footprint(
    size: Shape, shape: Shape | None, corners: Sequence[tuple[float, float]] | None, longest: int
) -> Footprint:
    """Where a scene of this shape lies in a picture. Without a shape, it is the whole frame."""
    if corners is None:
        quad = np.array([[0, 0], [0, size[1]], size, [size[0], 0]], float)
    else:
        quad = np.array(corners, float)[:, ::-1]
        edges = np.roll(quad, -1, 0) - quad
        turns = edges[:, 0] * np.roll(edges[:, 1], -1) - edges[:, 1] * np.roll(edges[:, 0], -1)
        if len(quad) != 4 or not ((quad >= 0) & (quad <= size)).all() or abs(np.sign(turns).sum()) != 4:
            raise InputError(f"the corners must go round a frame within its {size[1]} × {size[0]} pixels")
    top, right, bottom, left = np.hypot(*(np.roll(quad, -1, 0) - quad).T)
    frame = np.array([left + right, top + bottom]) / 2
    height, width = shape or np.maximum((frame * min(longest / frame.max(), 1)).round(), 1).astype(int).tolist()
    spare = frame / (frame / (height, width)).min() - (height, width)
    if (spare <= _SAME_ASPECT * np.array([height, width]) + 1).all():
        spare[:] = 0
    elif corners is None:
        raise InputError(f"it has another shape than its scene's {width} × {height}; crop it, or give --corners")
    around = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * (spare + np.array([height, width])) - spare / 2
    matrix: Array = ProjectiveTransform.from_estimate(around, quad).params
    return Footprint(matrix, height, width)
