"""harvesters and genicam, imported without their side effects, and their exceptions as ours."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from optibench.core.errors import DeviceError

with warnings.catch_warnings():  # importing harvesters sets the filter of the whole process to "once"
    from genicam import genapi, gentl
    from harvesters import core as harvesters
    from harvesters.util import pfnc

__all__ = ["FAULTS", "QUIET", "LinkError", "genapi", "gentl", "harvesters", "pfnc", "translating"]

FAULTS = (genapi.GenericException, gentl.GenericException)

QUIET = logging.getLogger("optibench.drivers.genicam.harvesters")
"""harvesters logs a traceback for each fault that it raises, or that the driver counts. A handler here shows them."""
QUIET.propagate = False
QUIET.addHandler(logging.NullHandler())


class LinkError(DeviceError):
    """A call into the producer or the camera failed."""


@contextmanager
def translating(doing: str) -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        cause = str(error).partition(" : ")[0].strip()  # the rest names a line of GenApi's source
        raise LinkError(f"the camera failed while {doing}: {cause}", "check its cable and its power") from error
