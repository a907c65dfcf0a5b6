"""What estimates a calibration, from camera frames alone."""

from optibench.calibration.procedure import CalibrationFailedError, calibrate

__all__ = ["CalibrationFailedError", "calibrate"]
