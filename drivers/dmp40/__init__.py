"""The Thorlabs DMP40, through the vendor's TLDFM and TLDFMX libraries."""

from optibench.drivers.dmp40.mirror import VENDOR_MODES, Dmp40

__all__ = ["VENDOR_MODES", "Dmp40"]
