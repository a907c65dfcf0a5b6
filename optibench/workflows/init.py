"""A folder of settings that runs as it is."""

import json
import shutil
from pathlib import Path

from optibench.core.errors import InputError
from optibench.core.lens import Lens
from optibench.core.settings import EXAMPLE_BENCH
from optibench.core.types import FilePath
from optibench.experiments.datasets import EXAMPLE_PHOTOS, find_photos

_PLAN = Path(__file__).with_name("plan.toml")
EXAMPLE_LENS = Lens({(2, 0): 2.0e-6, (2, 2): 0.3e-6, (3, -1): 0.15e-6, (3, 3): 0.1e-6}, "example")
"""Mostly defocus: its blur is wider than a face in the example photos, and a weak mirror still reaches it."""


def init(folder: FilePath, scenes: FilePath | None = None, lens: Lens = EXAMPLE_LENS) -> list[Path]:
    """Write `bench.toml` (simulated), `plan.toml` and `lens.json`; without `scenes`, example photos too."""
    root = Path(folder)
    bench, plan, lens_file, photos = (root / name for name in ("bench.toml", "plan.toml", "lens.json", "scenes"))
    written = [bench, plan, lens_file, *([photos] if scenes is None else [])]
    for path in written:
        if path.exists():
            raise InputError(f"{path}: already exists, and nothing was written; choose another folder")
    plan_text = _PLAN.read_text(encoding="utf-8")
    if scenes is None:
        shutil.copytree(EXAMPLE_PHOTOS, photos, copy_function=shutil.copyfile)
    else:
        find_photos(scenes)
        quoted = json.dumps(Path(scenes).resolve().as_posix(), ensure_ascii=False)  # also a TOML string
        plan_text = plan_text.replace('scenes = "scenes"', f"scenes = {quoted}")
    lens.save(lens_file)
    shutil.copyfile(EXAMPLE_BENCH, bench)
    plan.write_text(plan_text, encoding="utf-8")
    return written
