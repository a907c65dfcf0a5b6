"""Picking one unit among those that are plugged in."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BeforeValidator

from optibench.core.errors import DeviceError

Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""A serial number or the like, which people type with or without quotes."""


def choose(found: Collection[str], wanted: str | None, what: str, key: str, if_none: str) -> str:
    """The serial that is wanted, or else the only one. `key` is its place in `bench.toml`."""
    listed = ", ".join(found)
    if not found:
        raise DeviceError(f"no {what} is connected", if_none)
    if wanted is None and len(found) > 1:
        raise DeviceError(f"there is more than one {what} ({listed})", f"choose one with {key}")
    for serial in found:
        if wanted is None or serial.casefold() == wanted.strip().casefold():
            return serial
    raise DeviceError(f"no {what} has the serial {wanted} (found: {listed})", f"plug it in, or correct {key}")
