"""Errors that a user can act on. The command line prints them without a traceback."""


class OptibenchError(Exception):
    """Base of every error whose message names a cause and a remedy."""


class InputError(OptibenchError, ValueError):
    """A file, a setting or an argument is wrong."""


class SettingsError(InputError):
    """The message names the first few of `faults`."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__("; ".join(faults[:3]))
        self.faults = faults


class MissingConventionError(InputError):
    """A lens file leaves conventions open, and the caller has not stated them."""

    def __init__(self, message: str, missing: tuple[str, ...]) -> None:
        super().__init__(message)
        self.missing = missing


class OpenKeyError(InputError):
    """The coefficients of a lens file may be any of `keys`, which name its arrays or columns."""

    def __init__(self, message: str, keys: list[str]) -> None:
        super().__init__(message)
        self.keys = keys


class DeviceError(OptibenchError):
    """A device is absent, or refused a request."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy


class LightError(DeviceError):
    """The devices work, but the camera gets no light, too much, or an unsteady one."""


class UnansweredError(DeviceError):
    """The operator is needed, and nobody can answer."""


class CalibrationError(OptibenchError):
    """A calibration is absent, belongs to another bench, or could not be made."""


class ModelUnavailableError(OptibenchError):
    """A pretrained model, or the extra that runs it, cannot be had."""
