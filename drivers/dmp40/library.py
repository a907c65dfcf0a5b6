"""TLDFM and TLDFMX by ctypes: exact argument types, and every status checked.

The vendor's licence forbids shipping the libraries, so the user's installed copies are loaded. No service call is
bound.
"""

import ctypes
import logging
import os
import sys
import threading
from ctypes import POINTER, c_char_p, c_double, c_int16, c_int32, c_uint16, c_uint32
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from optibench.core.errors import DeviceError
from optibench.drivers.dmp40 import codes

_log = logging.getLogger(__name__)
BITS = 8 * ctypes.sizeof(ctypes.c_void_p)

# A ViSession has 32 bits on every system, and a ViBoolean 16.
_SCALARS: dict[str, Any] = {"u32": c_uint32, "i32": c_int32, "i16": c_int16, "bool": c_uint16, "f64": c_double}
_TEXT_BYTES = 512  # the longest text that either library writes

SIGNATURES = {
    "TLDFM_get_device_count": ">u32",
    "TLDFM_get_device_information": "u32 >text >text >text >bool >text",
    "TLDFM_get_device_configuration": ">u32 >f64 >f64 >f64 >u32 >f64 >f64 >f64",
    "TLDFM_set_segment_voltages": "f64[40]",
    "TLDFM_set_tilt_voltages": "f64[3]",
    "TLDFM_get_measured_segment_voltages": ">f64[40]",
    "TLDFM_enable_hysteresis_compensation": "u32 bool",
    "TLDFM_enabled_hysteresis_compensation": "u32 >bool",
    "TLDFM_get_temperatures": ">f64 >f64 >f64 >f64",
    "TLDFM_get_monitor_voltage": ">f64",
    "TLDFM_self_test": ">i16 >text",
    "TLDFM_revision_query": ">text >text",
    "TLDFM_error_message": "i32 >text",
    "TLDFM_reset": "",
    "TLDFMX_init": "text bool bool >u32",
    "TLDFMX_close": "",
    "TLDFMX_set_pattern_range_check": "bool",
    "TLDFMX_calculate_zernike_pattern": "u32 f64[12] >f64[40]",
    "TLDFMX_relax": "u32 bool bool >f64[40] >f64[3] >i32",
    "TLDFMX_error_message": "i32 >text",
}
"""The arguments after the session handle, which all but `TLDFMX_init` take first. `>` marks an output."""


def installed_folder() -> Path:
    """Where the vendor's installer puts the libraries that match this Python."""
    visa = Path(os.environ.get("PROGRAMFILES", r"C:\Program Files"), "IVI Foundation", "VISA")
    return visa / ("Win64" if BITS == 64 else "WinNT") / "Bin"


def _length(word: str) -> int:
    return int(word.partition("[")[2].rstrip("]") or 0)


def _argtype(word: str) -> Any:
    if word.endswith("text"):
        return c_char_p
    if _length(word):
        return np.ctypeslib.ndpointer(np.float64, shape=(_length(word),), flags="C")
    return POINTER(_SCALARS[word[1:]]) if word.startswith(">") else _SCALARS[word]


def _output(word: str) -> Any:
    if word == ">text":
        return ctypes.create_string_buffer(_TEXT_BYTES)
    return np.full(_length(word), np.nan) if _length(word) else _SCALARS[word[1:]]()


def _value(output: Any) -> Any:
    value = output if isinstance(output, np.ndarray) else output.value
    return value.decode("latin-1") if isinstance(value, bytes) else value


@cache
def _load(folder: Path) -> tuple[dict[str, Any], object]:
    """The functions, and the handle that keeps the folder on Windows' search path."""
    files = {name: folder / f"{name}_{BITS}.dll" for name in ("TLDFM", "TLDFMX")}  # the second needs the first
    for name, file in files.items():
        if not file.is_file():
            if other := next(folder.glob(f"{name}_??.dll"), None):
                raise DeviceError(
                    f"{other} is not for this {BITS}-bit Python", f"set mirror.library to the folder of {file.name}"
                )
            raise DeviceError(
                f"{file.name} is not in {folder}",
                "install Thorlabs' deformable mirror software (Windows only), or set mirror.library to its folder",
            )
    if sys.platform == "win32":
        loader, search_path = ctypes.WinDLL, os.add_dll_directory(str(folder))
    else:
        loader, search_path = ctypes.CDLL, None
    try:
        libraries = {name: loader(str(file)) for name, file in files.items()}
        functions = {name: getattr(libraries[name.partition("_")[0]], name) for name in SIGNATURES}
    except (OSError, AttributeError) as error:
        raise DeviceError(
            f"the mirror's libraries in {folder} cannot be used: {error}",
            f"install the {BITS}-bit version of Thorlabs' deformable mirror software again",
        ) from error
    for name, function in functions.items():
        handle = [] if name == "TLDFMX_init" else [c_uint32]
        function.argtypes = [*handle, *map(_argtype, SIGNATURES[name].split())]
        function.restype = c_int32
    return functions, search_path


class Session:
    """One handle, which serves both libraries. It is 0 until `open`."""

    _turn = threading.RLock()  # the vendor does not say that its libraries take two threads

    def __init__(self, folder: Path) -> None:
        self._functions, _ = _load(folder.absolute())
        self._handle = 0
        self.warnings: dict[int, str] = {}
        """Each warning that the libraries have given, by its code."""

    def open(self, resource: str) -> None:
        (self._handle,) = self.call("TLDFMX_init", resource.encode("latin-1"), True, False)  # a reset may write 0 V

    def close(self) -> None:
        """TLDFMX closes TLDFM too."""
        try:
            if self._handle:
                self.call("TLDFMX_close")
        finally:
            self._handle = 0

    def call(self, name: str, *inputs: Any) -> list[Any]:
        """The function's outputs. An error is raised, and a warning is logged the first time."""
        status, outputs = self._call(name, *inputs)
        code = status & 0xFFFFFFFF
        if status < 0:
            raise codes.StatusError(name, code, self._explain(name, status))
        if status and code not in self.warnings:
            self.warnings[code] = self._explain(name, status)
            _log.warning("the mirror warns: %s (%s gave 0x%08X)", self.warnings[code], name, code)
        return outputs

    def _call(self, name: str, *inputs: Any) -> tuple[int, list[Any]]:
        outputs = [_output(word) for word in SIGNATURES[name].split() if word.startswith(">")]
        handle = [] if name == "TLDFMX_init" else [self._handle]
        with self._turn:
            status = self._functions[name](*handle, *inputs, *outputs)
        return status, [_value(output) for output in outputs]

    def _explain(self, name: str, status: int) -> str:
        if known := codes.meaning(status & 0xFFFFFFFF):
            return known
        failed, (text,) = self._call(f"{name.partition('_')[0]}_error_message", status)
        return "an unknown status" if failed or not text else str(text)
