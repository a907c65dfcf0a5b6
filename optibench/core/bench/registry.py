"""Finding a driver by the name in `bench.toml`."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TypeVar

from optibench.core.devices import Device, DriverContext
from optibench.core.errors import DeviceError, InputError
from optibench.core.settings import DeviceSettings
from optibench.core.tables import refuse_unknown

D = TypeVar("D", bound=Device)


def find_driver(kind: type[D], name: str) -> type[D]:
    """A name registered under the entry points `optibench.mirror`, `optibench.camera`, …; or `module:Class`."""
    table = kind.__name__.lower()
    registered = {entry.name: entry.value for entry in entry_points(group=f"optibench.{table}")}
    if ":" not in name and name not in registered:
        known = ", ".join(sorted(registered)) or "none (is optibench installed?)"
        raise InputError(f"{table}.driver: no driver is named {name!r}; use module:Class, or one of: {known}")
    try:
        driver = resolve_name(registered.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise DeviceError(f"the {table} driver {name!r} cannot be loaded: {error}") from error
    if not (isinstance(driver, type) and issubclass(driver, kind)):
        raise InputError(f"{table}.driver: {name!r} is no subclass of optibench.core.devices.{kind.__name__}")
    return driver


def construct(driver: type[D], table: str, settings: DeviceSettings, context: DriverContext) -> D:
    options = settings.model_extra or {}
    try:
        refuse_unknown(options, [*driver.Options.model_fields, *type(settings).model_fields])
    except InputError as error:
        raise InputError(f"{table}: {error}") from error
    return driver(driver.Options.parse(options, table), context)
