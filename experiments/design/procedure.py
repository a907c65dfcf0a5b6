"""A design from start to end."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from optibench.core.descent import cores_for_torch
from optibench.core.errors import InputError
from optibench.core.files import replacing
from optibench.core.tables import Table
from optibench.core.types import FilePath, Progress, silent
from optibench.core.version import VERSION
from optibench.experiments.design.cameras import Camera, make_camera
from optibench.experiments.design.config import Design
from optibench.experiments.design.evolution import PICTURE, Evolution
from optibench.experiments.design.photos import Splits, open_splits
from optibench.experiments.design.stages import learn, score
from optibench.experiments.design.system import System
from optibench.experiments.evaluation.cache import digest
from optibench.experiments.networks.lstm import CAPTIONER_FILE, LstmCaptioner
from optibench.experiments.networks.running import ranks
from optibench.experiments.training import History

FORMAT, FORMAT_VERSION = "optibench.design", 1
_RESULTS = "design.json"


def design(config: Design, out: FilePath, progress: Progress = silent) -> dict[str, Any]:
    """Learn, or go on learning, in the folder `out`; and return what its `design.json` then says.

    Under `torchrun` every process calls this.
    """
    folder = Path(out)
    with ExitStack() as stack:
        stack.enter_context(cores_for_torch())
        splits, camera = open_splits(config, stack), make_camera(config.camera)
        _claim(folder, config)
        with torch.random.fork_rng([]):
            torch.manual_seed(config.together.seed)
            texts = (caption for photo in splits.train for caption in photo.captions)
            captioner = LstmCaptioner.load(config.start) if config.start else LstmCaptioner.new(config.captioner, texts)
        system = System(camera, captioner, config.loss, config.scene_size).to(ranks().device)
        histories = _learn(config, camera, captioner, splits, folder, progress)
        if ranks().is_main_process:
            found = {"simulated": camera.simulated or splits.simulated, "history": histories}
            _write(folder, config, found | _conclude(system, splits, folder, progress))
    ranks().wait_for_everyone()
    return dict(json.loads((folder / _RESULTS).read_bytes()))


def _claim(folder: Path, config: Design) -> None:
    """A folder is one design's, so that no other's lens or captioner is ever replaced."""
    if (folder / _RESULTS).exists():
        then, now = json.loads((folder / _RESULTS).read_bytes()).get("settings", {}), _settings(config)
        if changed := [key for key in now if key != "test" and then.get(key) != now[key]]:
            raise InputError(
                f"{folder}: its design has another {', '.join(changed)}; put that back, or choose another folder"
            )
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it holds no design, and is not an empty folder; choose another")
    ranks().wait_for_everyone()
    if ranks().is_main_process and not (folder / _RESULTS).exists():
        _write(folder, config, {})


def _learn(
    config: Design, camera: Camera, captioner: LstmCaptioner, splits: Splits, folder: Path, progress: Progress
) -> dict[str, History]:
    """A lens that has learned alone stays as it is afterwards."""
    alone, lens, histories = config.lens_alone, camera.lens, {}
    together = config.together.model_copy(update={"lens_rate": 0.0}) if alone.steps else config.together
    stages = {
        "clear": (config.clear, Camera(), captioner, "Learning to caption clear pictures"),
        "lens-alone": (alone, camera, None, "Learning the lens alone"),
        "together": (together, camera, captioner, "Learning behind the camera"),
    }
    like = alone.like and make_camera(config.camera.model_copy(update={"lens": alone.like})).lens
    # Files that the settings name may have changed, such as a calibration.
    begun = [lens.eval().psf().detach().cpu().numpy().round(5) if lens else camera.fixed and camera.fixed.key]
    about = {"photos": digest([photo[:2] for photo in splits.train]), "camera": digest(*begun)}
    for name, (stage, seen_through, describer, task) in stages.items():
        if stage.steps:
            system = System(seen_through, describer, config.loss, config.scene_size)
            histories[name] = learn(system, stage, splits, folder / name, about, task, progress)
            if stage is alone and lens and like:
                lens.load_state_dict(Evolution(folder / name).nearest(like.eval().psf()))
    return histories


def _conclude(system: System, splits: Splits, folder: Path, progress: Progress) -> dict[str, Any]:
    assert system.captioner
    system.captioner.save(folder)
    files = {"captioner": CAPTIONER_FILE}
    if system.lens:
        system.lens.lens(folder.resolve().name).save(folder / files.setdefault("lens", "lens.json"))
        for name in ("lens-alone", "together"):
            if (folder / name / PICTURE).exists():
                files.setdefault("psfs", f"{name}/{PICTURE}")
    found: dict[str, Any] = {
        "files": files,
        "photos": len(splits.train),
        "words": len(system.captioner.vocabulary.words),
    }
    for name, photos in (("validation", splits.validation), ("test", splits.test)):
        if photos:
            figures, captions = score(system, photos, f"Scoring the {name} pictures", progress)
            found[name] = figures | {"photos": len(photos)}
            with replacing(folder / f"captions-{name}.json") as temporary:
                temporary.write_text(
                    json.dumps({p.name: text for p, text in zip(photos, captions, strict=True)}), encoding="utf-8"
                )
    return found


def _settings(config: Design) -> dict[str, Any]:
    """Files count by their names, so that a design can be continued from any folder."""
    return dict(json.loads(json.dumps(_plain(config), default=lambda path: path.name)))


def _plain(value: Any) -> Any:
    if isinstance(value, Table):
        return {key: _plain(inner) for key, inner in value}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _write(folder: Path, config: Design, found: dict[str, Any]) -> None:
    head = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "software": f"optibench {VERSION}",
        "settings": _settings(config),
    }
    with replacing(folder / _RESULTS) as temporary:
        temporary.write_text(json.dumps(head | found, indent=1), encoding="utf-8")
