"""One process at a time on a bench, and on each of its devices."""

import getpass
import hashlib
import os
import sys
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from optibench.core.errors import DeviceError


class Claims:
    """The system frees a claim when its process ends, however it ends, so none is ever stale."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._held = ExitStack()

    def take(self, name: str) -> None:
        """Hold `name`, such as "mirror M00538731", until `release`; or say who holds it."""
        if name in self._names:
            return
        stem = user_state_path("optibench") / "claims" / hashlib.sha256(name.encode()).hexdigest()[:16]
        stem.parent.mkdir(parents=True, exist_ok=True)
        lock, note = FileLock(stem.with_suffix(".lock"), thread_local=False), stem.with_suffix(".txt")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            holder = "another process"
            with suppress(FileNotFoundError):  # the holder is just starting or ending
                holder = note.read_text(encoding="utf-8") or holder
            raise DeviceError(f"the {name} is in use by {holder}", "stop that first") from None
        self._held.callback(lock.release)
        self._held.callback(note.unlink, missing_ok=True)
        self._names.add(name)
        note.write_text(_this_process(), encoding="utf-8", errors="replace")

    def release(self) -> None:
        self._names.clear()
        self._held.close()


def _this_process() -> str:
    program = Path(sys.argv[0])
    command = " ".join([program.parent.name if program.stem == "__main__" else program.name, *sys.argv[1:]])
    user = ""
    with suppress(KeyError, OSError):  # a container's user may have no name
        user = f" of {getpass.getuser()}"
    return f"`{command[:120]}` (process {os.getpid()}{user}, since {datetime.now():%Y-%m-%d %H:%M})"
