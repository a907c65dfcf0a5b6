"""Results kept under a hash of all that they were computed from, and the work shared among processes."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os import getpid
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from optibench.core.types import Array, Progress
from optibench.core.version import VERSION
from optibench.experiments.networks.running import ranks


def digest(*parts: object) -> str:
    """Arrays count by their content, and anything else by its `repr`."""
    hashed = hashlib.sha256(VERSION.encode())
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(repr((part.shape, part.dtype)).encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(f"<{part!r}>".encode())
    return hashed.hexdigest()[:32]


class Cache:
    """One file for each array, so that any number of processes may share the folder, and a kill costs one batch."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress

    def get(self, key: str, compute: Callable[[], ArrayLike]) -> Array:
        found = self._read(key)
        return self._write(key, compute()) if found is None else found

    def map(
        self, task: str, keys: Mapping[int, str], compute: Callable[[list[int]], Iterable[ArrayLike]], batch: int
    ) -> list[Array]:
        """One array for each numbered key. Every process must call this, and computes its share of what is missing."""
        state = ranks()
        own = list(keys)[state.process_index :: state.num_processes]
        missing = [number for number in own if not self._file(keys[number]).exists()]
        for start in range(0, len(missing), batch):
            self._progress(task, start, len(missing))
            numbers = missing[start : start + batch]
            for number, value in zip(numbers, compute(numbers), strict=True):
                self._write(keys[number], value)
        if missing:
            self._progress(task, len(missing), len(missing))
        state.wait_for_everyone()
        return [self.get(key, lambda n=number: next(iter(compute([n])))) for number, key in keys.items()]  # type: ignore[misc]

    def _file(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.npy"

    def _read(self, key: str) -> Array | None:
        with suppress(FileNotFoundError, ValueError, EOFError):  # a power cut may leave a file short
            return np.asarray(np.load(self._file(key)))
        return None

    def _write(self, key: str, value: ArrayLike) -> Array:
        file, array = self._file(key), np.asarray(value)
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(temporary := file.with_stem(f"{key}.{ranks().process_index}.{getpid()}"), array, allow_pickle=False)
        with suppress(PermissionError):  # on Windows, another process has written the same and is reading it
            temporary.replace(file)
        temporary.unlink(missing_ok=True)
        return array
