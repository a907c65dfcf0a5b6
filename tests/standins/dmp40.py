"""Compiling, arranging and watching the stand-in for the DMP40's libraries."""

import ctypes
import functools
import os
from pathlib import Path

import numpy as np

from standins import build

HERE = Path(__file__).parent
SERIAL = "M00500001"
_LOG = "TLDFM_STANDIN_LOG"
_FRESH = {
    "units": 1, "first_unit": 0, "held": 0, "segments": 40, "arms": 3, "count_fails": 1, "compensation_stuck": 0,
    "times": 0, "session": 0, "relax_steps": 80, "low": 0.0, "high": 200.0,
}  # fmt: skip


@functools.cache
def _libraries():
    base = build.compile_library("TLDFM_64.dll", HERE / "tldfm.c")
    extended = build.compile_library("TLDFMX_64.dll", HERE / "tldfmx.c", base, "-lm")
    ctypes.CDLL(base)
    return ctypes.CDLL(extended)  # which also finds the first one's symbols


class MirrorLibrary:
    """Just powered up. `moved(segments, arms)` hears each change of the outputs; `log` is a file for the calls."""

    def __init__(self, log=None, moved=None):
        self._library, self.folder, self._log = _libraries(), build.folder(), log
        self._volts = np.ctypeslib.as_array((ctypes.c_double * 43).in_dll(self._library, "standin_volts"))
        self._volts[:] = 0
        self.set(**_FRESH)
        self._callback = moved and ctypes.CFUNCTYPE(None)(lambda: moved(self.segments, self.arms))
        self._hook(self._callback)
        if log:
            log.touch()
            os.environ[_LOG] = str(log)

    def close(self):
        self._hook(None)
        os.environ.pop(_LOG, None)

    def table(self):
        return {"driver": "dmp40", "library": str(self.folder)}

    def set(self, **values):
        for name, value in values.items():
            kind = ctypes.c_double if isinstance(_FRESH.get(name), float) else ctypes.c_uint32
            kind.in_dll(self._library, f"standin_{name}").value = value

    def inject(self, status, function="", times=2**31):
        """Make one function, or all, give a status. `times=0` mends it."""
        (ctypes.c_char * 64).in_dll(self._library, "standin_function").value = function.encode()
        self.set(status=status, times=times)

    @property
    def segments(self):
        return self._volts[:40].copy()

    @property
    def arms(self):
        return self._volts[40:].copy()

    def calls(self):
        """From this process and its children."""
        return [line for line in self._log.read_text().splitlines() if not line.startswith("outputs")]

    def outputs(self):
        """Segments and arms after each change."""
        lines = self._log.read_text().splitlines()
        return np.array([line.split()[1:] for line in lines if line.startswith("outputs")], float).reshape(-1, 43)

    def _hook(self, callback):
        ctypes.c_void_p.in_dll(self._library, "standin_moved").value = ctypes.cast(callback, ctypes.c_void_p).value
