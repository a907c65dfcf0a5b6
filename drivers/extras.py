"""The libraries that only some drivers, and the lab window, need."""

from importlib.util import find_spec

from optibench.core.errors import DeviceError

MODULES = {
    "camera": ("harvesters", "genicam"),
    "gui": ("PyQt6", "pyqtgraph", "tomlkit"),
    "screen": ("PyQt6",),
    "stage": ("thorlabs_apt_device",),
}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in MODULES[extra])


def require(extra: str, user: str = "") -> None:
    if not installed(extra):
        user = user or f"the {extra} driver"
        raise DeviceError(f'{user} needs the extra "{extra}"', f'in the checkout, pip install ".[{extra}]"')
