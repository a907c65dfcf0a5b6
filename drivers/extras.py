"""The libraries that only some drivers need."""

from importlib.util import find_spec

from optibench.core.errors import DeviceError

MODULES = {"camera": ("harvesters", "genicam"), "screen": ("PyQt6",), "stage": ("thorlabs_apt_device",)}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in MODULES[extra])


def require(extra: str) -> None:
    if not installed(extra):
        raise DeviceError(f'the {extra} driver needs the extra "{extra}"', f'in the checkout, pip install ".[{extra}]"')
