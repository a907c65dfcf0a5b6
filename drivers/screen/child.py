"""Running `window.py`, and exchanging one message at a time with it under a deadline."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from optibench.core.errors import DeviceError

_SCALING = ("QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "QT_AUTO_SCREEN_SCALE_FACTOR", "QT_DEVICE_PIXEL_RATIO")
_ANSWER_SECONDS = 20.0
_Reply = queue.SimpleQueue[bytes]


class Child:
    """A thread of its own does the exchanges, so that Ctrl-C never leaves half a frame in the pipe."""

    def __init__(self) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in _SCALING}
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("window.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            env=environment | {"QT_ENABLE_HIGHDPI_SCALING": "0"},
            start_new_session=True,
        )
        self._messages: queue.SimpleQueue[tuple[bytes, _Reply] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._carry, name="optibench screen", daemon=True)
        self._thread.start()

    def exchange(self, message: bytes) -> dict[str, Any]:
        reply: _Reply = queue.SimpleQueue()
        self._messages.put((message, reply))
        line, deadline = None, time.monotonic() + _ANSWER_SECONDS
        while line is None and time.monotonic() < deadline:
            with suppress(queue.Empty):
                line = reply.get(timeout=0.1)  # in short spells, since Ctrl-C cannot end a wait on Windows
        if line is None:
            raise DeviceError("the scene window does not answer", "check that the desktop is unlocked and awake")
        if not line:
            self._complaints.seek(0)
            said = self._complaints.read().decode(errors="replace").strip().partition("\n")[0]
            raise DeviceError(
                f"the scene window's process has ended{f' ({said})' if said else ''}",
                "run on a desktop; on Linux, see the libraries that Qt needs in docs/drivers.md",
            )
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise DeviceError(answer["error"], "check the monitor's cable, and keep its resolution")
        return answer

    def close(self) -> None:
        self._messages.put(None)
        with self._complaints, suppress(OSError), self._process:  # leaving closes the pipes
            self._process.kill()
            self._thread.join(1)

    def _carry(self) -> None:
        assert self._process.stdin
        assert self._process.stdout
        while task := self._messages.get():
            message, reply = task
            line = b""
            with suppress(OSError, ValueError):
                self._process.stdin.write(message)
                self._process.stdin.flush()
                line = self._process.stdout.readline()
            reply.put(line)
