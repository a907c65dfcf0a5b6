"""Serial ports: finding a Thorlabs cube's, and turning a port's faults into ours."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from optibench.core.devices import DriverContext
from optibench.core.errors import DeviceError
from optibench.core.tables import Table
from optibench.drivers.choosing import Text, choose

if sys.platform == "win32":
    PORT_FAULTS = (OSError,)
else:
    import termios

    PORT_FAULTS = (OSError, termios.error)

_APT_USB = (0x0403, 0xFAF0)
_SERIAL_DIGITS = 8  # Windows appends a letter


class AptOptions(Table):
    """An APT device is found by its serial, or is the only one of its kind; `port` skips the search."""

    port: str | None = None
    serial: Text | None = None


def find_apt(model: str, prefix: str, table: str, port: str | None, wanted: str | None) -> str:
    """The port of an APT device, whose serial starts with its model's prefix."""
    if port:
        return port
    ports = {
        (found.serial_number or "")[:_SERIAL_DIGITS]: found.device
        for found in comports()
        if (found.vid, found.pid) == _APT_USB and (found.serial_number or "").startswith(prefix)
    }
    hint = f'plug it in and, on Windows, tick "Load VCP" for it in Device Manager; or set {table}.port'
    return ports[choose(ports, wanted, model, f"{table}.serial", hint)]


def check_apt(model: str, table: str, port: str, reported: tuple[bytes, int], wanted: str | None) -> str:
    """The serial of the device that answered with this model and number, if it is the one meant."""
    name, number = reported[0].partition(b"\0")[0].decode("latin-1").strip(), str(reported[1])
    if not name.startswith(model[:3]) or (wanted or number).strip() != number:
        raise DeviceError(
            f"{port} is the {name} {number}, not the {model} {wanted or ''}".rstrip(),
            f"correct {table}.port or {table}.serial",
        )
    return number


def claim_port(context: DriverContext, port: str) -> None:
    context.claim(f"port {Path(port).resolve() if Path(port).is_absolute() else port.upper()}")


def open_port(context: DriverContext, model: str, port: str, baud: int) -> serial.Serial:
    claim_port(context, port)
    with opening(model, port):
        return serial.Serial(port, baud, timeout=0.05, write_timeout=1, exclusive=True)


@contextmanager
def opening(model: str, port: str) -> Iterator[None]:
    try:
        yield
    except PORT_FAULTS as error:
        others = ", ".join(found.device for found in comports()) or "none"
        raise DeviceError(
            f"the {model}'s port {port} cannot be opened: {error}",
            f"close any program that holds it, or correct the port (present: {others})",
        ) from error


@contextmanager
def talking(model: str, link: serial.Serial | None) -> Iterator[serial.Serial]:
    if link is None or not link.is_open:
        raise DeviceError(f"the {model} is not connected", "reconnect it")
    try:
        yield link
    except PORT_FAULTS as error:
        raise DeviceError(f"the link to the {model} on {link.port} failed: {error}", "check its cable") from error
