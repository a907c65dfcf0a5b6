"""Lens files: which reader or writer serves which kind."""

from pathlib import Path
from typing import TYPE_CHECKING

from optibench.core.errors import InputError
from optibench.core.files import read_text
from optibench.core.lens.conventions import Conventions
from optibench.core.lens.formats import arrays, checkpoint, native, table, zemax
from optibench.core.lens.reading import Reading

if TYPE_CHECKING:
    from optibench.core.lens.lens import Lens

MAX_TEXT_BYTES = 4 << 20


def read(file: Path, key: str | None) -> Reading:
    suffix = file.suffix.lower()
    if suffix in (".npy", ".npz", ".mat"):
        return arrays.read(file, key)
    if suffix in (".pth", ".pt", ".ckpt", ".tar"):
        return checkpoint.read(file)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError("workbooks are not read; save the sheet as CSV")
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"a lens as text has at most {MAX_TEXT_BYTES >> 20} MB, and this file is larger")
    text = read_text(file)
    if suffix == ".json":
        return native.read(text)
    return zemax.read(text) if zemax.is_listing(text) else table.read(text, key)


def write(lens: "Lens", suffix: str, conventions: Conventions) -> str:
    writers = {".json": native.to_json, ".csv": native.to_csv}
    if suffix.lower() not in writers:
        raise InputError(f"a lens is written as .json or .csv, not as {suffix or 'a file with no extension'}")
    return writers[suffix.lower()](lens, conventions)
