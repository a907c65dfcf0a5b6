"""Simulated benches and outside data, for tests and benchmarks."""

import os
from pathlib import Path

from optibench.workflows.init import TEMPLATES

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = Path(os.environ.get("OPTIBENCH_DATA", ROOT.parent / "shared" / "data"))


def write_bench(folder, seed=0, colour="mono", edits=()):
    """The example `bench.toml` in a folder, after replacing each (old, new) text in it."""
    text = (TEMPLATES / "bench.toml").read_text(encoding="utf-8")
    for old, new in [("seed = 0", f"seed = {seed}"), ('colour = "mono"', f'colour = "{colour}"'), *edits]:
        assert old in text, old
        text = text.replace(old, new, 1)
    file = folder / "bench.toml"
    file.write_text(text, encoding="utf-8")
    return file
