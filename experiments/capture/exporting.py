"""A run's captures as picture files with COCO-style labels. By default nothing that undoes their privacy is written."""

import json
import logging
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import SystemRandom
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from optibench.core.errors import InputError
from optibench.core.resampling import to_srgb
from optibench.core.storage.run import Run
from optibench.core.tables import refuse_unknown
from optibench.core.types import FilePath, Progress, silent, tracked
from optibench.experiments.datasets.coco import write_coco

_log = logging.getLogger(__name__)
FORMATS = {
    "png": "8-bit sRGB",
    "tiff": "16-bit linear light, white at 65535",
    "raw": "the sensor's frames, with margins",
}
REVEALING = ("originals", "flat", "psfs", "lenses", "names")
"""What is written only when asked for. `names` are the scenes' own names, ids and order, and the people's names."""


def export(
    run_file: FilePath,
    out: FilePath,
    *,
    format: str = "png",
    conditions: Sequence[str | int] | None = None,
    include: Collection[str] = (),
    labels: bool = True,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write one folder for each condition into a new or empty `out`, and return what its `export.json` says.

    The result also names each folder's condition, which the export does not: a lens's name may describe it.
    """
    refuse_unknown([format], FORMATS, "format")
    refuse_unknown(include, REVEALING, "extra")
    root = Path(out)
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root}: it is not an empty folder; what it holds might be shared with the captures")
    with Run.open(run_file) as run:
        chosen = [index for index in run.choose(conditions) if "flat" in include or not run.conditions[index].is_clear]
        if not chosen:
            raise InputError(f"{run.path}: these captures hide nothing; write them all the same with --with flat")
        writer = _Writer(run, root, format, "names" in include, labels, progress)
        folders = [writer.condition(index, include) for index in chosen]
        if "originals" in include:
            folders.append(writer.originals())
        told = {
            "format": "optibench.export",
            "version": 1,
            "pictures": FORMATS[format],
            "simulated": run.simulated,
            "private": not include,
            "includes": sorted(set(include)),
            "folders": folders,
            "captures": sum(folder["images"] for folder in folders[: len(chosen)]),
        }
        _write_json(root / "export.json", told)
        for text in run.summary()["suspect"]:
            _log.warning("%s", text)
        if any(run.conditions[index].core is None for index in chosen):
            _log.warning("the run has no PSF, so nothing is known of how much its captures hide")
        return told | {
            "conditions": {
                folder["folder"]: run.conditions[i].name for folder, i in zip(folders, chosen, strict=False)
            },
            "left_out": [run.conditions[i].name for i in run.choose(conditions) if i not in chosen],
        }


class _Writer:
    """Without names, scenes are numbered in a secret order: the order of a public list would name them."""

    def __init__(self, run: Run, root: Path, format: str, named: bool, labels: bool, progress: Progress) -> None:
        self._run, self._root, self._format, self._named = run, root, format, named
        self._labelled, self._progress, self._people = labels, progress, dict[str, str]()
        self._numbers = list(range(1, len(run.scene_names) + 1))
        if not named:
            SystemRandom().shuffle(self._numbers)

    def condition(self, index: int, include: Collection[str]) -> dict[str, Any]:
        run, about = self._run, self._run.conditions[index]
        folder = self._root / f"condition-{index}"

        def write(scene: int, repeat: int, file: Path) -> None:
            capture = run.capture(index, scene, repeat)
            if self._format == "raw":
                tifffile.imwrite(file, capture.raw, photometric="minisblack", metadata=None)
            elif self._format == "tiff":
                light = np.rint(np.asarray(capture).clip(0, 1) * 65535).astype(np.uint16)
                tifffile.imwrite(file, light, photometric="rgb", metadata=None)
            else:
                Image.fromarray(to_srgb(np.asarray(capture))).save(file)

        suffix = ".png" if self._format == "png" else ".tiff"
        told = self._folder(
            folder, np.argwhere(run.done(index)).tolist(), about.repeats, suffix, write, self._format != "raw"
        )
        if "psfs" in include:
            measured = {f"measured {probe.name}": run.measured_psf(index, probe.name) for probe in about.probes}
            for name, psf in (about.psfs | measured).items():
                if psf is not None:
                    np.save(folder / f"psf-{_plain(name)}.npy", psf.image)
        for name in ("designed", "reachable") if "lenses" in include else ():
            if (lens := getattr(about, name)) is not None:
                lens.save(folder / f"lens-{name}.json")
        return told | ({"condition": about.name} if {"lenses", "names"} & set(include) else {})

    def originals(self) -> dict[str, Any]:
        run = self._run
        present = [[scene, 0] for scene in range(len(run.scene_names)) if run.has_original(scene)]
        return self._folder(
            self._root / "originals",
            present,
            1,
            ".png",
            lambda scene, _, file: Image.fromarray(run.scene(scene)).save(file),
            registered=True,
        )

    def _folder(
        self, folder: Path, items: list[list[int]], repeats: int, suffix: str, write: Any, registered: bool
    ) -> dict[str, Any]:
        """Boxes hold only on pictures that are `registered` to their scenes."""
        folder.mkdir(parents=True)
        items = sorted(items, key=lambda item: (self._numbers[item[0]], item[1]))  # so that file times tell no order
        names = [self._stem(scene) + f"-{repeat + 1}" * (repeats > 1) + suffix for scene, repeat in items]
        with ThreadPoolExecutor() as pool:
            written = pool.map(lambda item, name: write(*item, folder / name), items, names)
            for _ in zip(tracked(items, f"Writing {folder.name}", self._progress), written, strict=True):
                pass
        if self._labelled:
            self._write_labels(folder, items, names, repeats, registered)
        return {"folder": folder.name, "images": len(items)}

    def _stem(self, scene: int) -> str:
        return f"{self._numbers[scene]:06d}" + f"-{_plain(Path(self._run.scene_names[scene]).stem)}" * self._named

    def _write_labels(
        self, folder: Path, items: list[list[int]], names: list[str], repeats: int, registered: bool
    ) -> None:
        run, images, labels = self._run, [], []
        for (scene, repeat), name in zip(items, names, strict=True):
            own, (height, width) = run.labels(scene), run.scene_shapes[scene].tolist()
            image = {"id": (self._numbers[scene] - 1) * repeats + repeat + 1, "file_name": name}
            image |= {"width": width, "height": height} | {
                key: own[key] for key in ("split", "attributes") if key in own
            }
            if person := own.get("identity"):
                alias = self._people.setdefault(person, f"person {len(self._people) + 1}")
                image["identity"] = person if self._named else alias
            if self._named:
                image |= {"scene": run.scene_names[scene], "scene_id": own.get("id")}
            images.append(image)
            labels.append(own if registered else own | {"boxes": []})
        first = {run.scene_names[scene]: name for (scene, repeat), name in zip(items, names, strict=True) if not repeat}
        files = write_coco(images, labels, run.shared_labels.get("categories", []))
        if "pairs" in run.shared_labels:
            pairs = [pair for pair in run.shared_labels["pairs"] if {pair["first"], pair["second"]} <= first.keys()]
            pairs = [pair | {side: first[pair[side]] for side in ("first", "second")} for pair in pairs]
            files["pairs"] = pairs if self._named else sorted(pairs, key=lambda pair: (pair["first"], pair["second"]))
        for name, content in files.items():
            _write_json(folder / f"{name}.json", content)


def _plain(name: str) -> str:
    """As part of a file's name on any system."""
    return re.sub(r"[^\w+.-]+", "_", name.replace("%", "pct"))[:60].strip("._")


def _write_json(file: Path, content: Any) -> None:
    file.write_text(json.dumps(content), encoding="utf-8")
