"""Finding a camera among GenTL producers, and opening it."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from optibench.core.errors import DeviceError
from optibench.core.exits import uninterrupted
from optibench.drivers.choosing import choose
from optibench.drivers.genicam.sdk import FAULTS, QUIET, gentl, harvesters, translating

# A process can open a producer only once, so its cameras share one Harvester.
_loaded: dict[Path, Any] = {}
_turn = threading.RLock()


class Opened(NamedTuple):
    acquirer: Any
    serial: str
    model: str
    producer: Path


def open_camera(producers: Sequence[Path], wanted: str | None, claim: Callable[[str], None]) -> Opened:
    """The camera with this serial, or the only one. One that several producers list is opened by the first."""
    with _turn:
        try:
            cameras: dict[str, tuple[Path, Any]] = {}
            notes = []
            for producer in producers:
                try:
                    entries = _list(producer)
                except OSError as error:
                    notes.append(f"{producer.name} cannot be loaded: {error}")
                    continue
                notes.append(f"{producer.name} lists {len(entries)}")
                for entry in entries:
                    facts = entry.property_dict
                    cameras.setdefault(facts["serial_number"] or facts["id_"], (producer, entry))
                if wanted in cameras:
                    break
            hint = f"check its cable, and that its maker's producer is installed and left in place ({', '.join(notes)})"
            serial = choose(cameras, wanted, "GenICam camera", "camera.serial", hint)
            claim(f"camera {serial}")
            producer, entry = cameras[serial]
            return Opened(_create(producer, entry, serial), serial, entry.property_dict["model"] or "camera", producer)
        finally:
            _unload_idle()


def close_camera(acquirer: Any) -> None:
    """Each step is tried whatever became of the last, since a camera that was unplugged fails them."""
    with _turn:
        for step in (acquirer.stop, acquirer.destroy):
            with suppress(*FAULTS):
                step()
        acquirer._is_valid = False  # or harvesters would try again at each reset, and never free the producer
        _unload_idle()


def _busy(harvester: Any) -> bool:
    return any(acquirer.is_valid() for acquirer in harvester.image_acquirers)


def _list(producer: Path) -> list[Any]:
    if producer not in _loaded:
        ctypes.CDLL(str(producer), winmode=0)  # as harvesters loads it, which would only give an empty list
        _loaded[producer] = harvesters.Harvester(
            config=harvesters.ParameterSet({harvesters.ParameterKey.LOGGER: QUIET})
        )
        _loaded[producer].add_file(str(producer))
    if not _busy(_loaded[producer]):  # looking again would close the cameras that are open
        with translating(f"{producer.name} looked for it"):
            _loaded[producer].update()
    return list(_loaded[producer].device_info_list)


def _create(producer: Path, entry: Any, serial: str) -> Any:
    config = harvesters.ParameterSet({harvesters.ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False})
    # `create` installs a handler that swallows Ctrl-C; `uninterrupted` puts the old one back.
    with uninterrupted(), translating("being opened"):
        try:
            return _loaded[producer].create(entry, config=config)
        except (gentl.AccessDeniedException, gentl.ResourceInUseException, gentl.BusyException) as error:
            raise DeviceError(f"another program holds the camera {serial}", "close its maker's viewer") from error


def _unload_idle() -> None:
    for producer in [producer for producer, harvester in _loaded.items() if not _busy(harvester)]:
        with suppress(*FAULTS):
            _loaded.pop(producer).reset()
