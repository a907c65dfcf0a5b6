"""The version of the package, recorded in every run and calibration."""

VERSION = "0.1.0"
