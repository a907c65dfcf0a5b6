"""Finding a driver by the name in `bench.toml`."""

import inspect
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from optibench.core import devices
from optibench.core.errors import DeviceError, InputError
from optibench.core.settings import DeviceSettings
from optibench.core.tables import Table, refuse_unknown

KINDS: dict[str, Any] = {
    "mirror": devices.Mirror,
    "camera": devices.Camera,
    "source": devices.Source,
    "flipper": devices.Flipper,
    "screen": devices.Screen,
    "stage": devices.Stage,
}


def find_driver(kind: str, name: str) -> type[devices.Device]:
    """A name registered under the entry points `optibench.mirror`, `optibench.camera`, …; or `module:Class`."""
    registered = {entry.name: entry.value for entry in entry_points(group=f"optibench.{kind}")}
    if ":" not in name and name not in registered:
        known = ", ".join(sorted(registered)) or "none (is optibench installed?)"
        raise InputError(f"{kind}.driver: no driver is named {name!r}; use module:Class, or one of: {known}")
    try:
        driver = resolve_name(registered.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise DeviceError(
            f"the {kind} driver {name!r} cannot be loaded: {error}", "install its module, or put it on PYTHONPATH"
        ) from error
    interface: type[devices.Device] = KINDS[kind]
    if not (isinstance(driver, type) and issubclass(driver, interface)):
        raise InputError(f"{kind}.driver: {name!r} is no subclass of optibench.core.devices.{interface.__name__}")
    if inspect.isabstract(driver):
        raise InputError(f"{kind}.driver: {name!r} lacks {', '.join(sorted(driver.__abstractmethods__))}")
    return driver


def parse_options(driver: type[devices.Device], kind: str, settings: DeviceSettings) -> Table:
    options = settings.model_extra or {}
    try:
        refuse_unknown(options, [*driver.Options.model_fields, *type(settings).model_fields])
    except InputError as error:
        raise InputError(f"{kind}: {error}") from error
    return driver.Options.parse(options, kind)
