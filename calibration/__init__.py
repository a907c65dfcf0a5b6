"""What estimates a calibration, from camera frames alone."""

from optibench.calibration.keeping import CalibrationFailedError, earlier, go_back
from optibench.calibration.procedure import calibrate, fit_twin, leaving_safe, refit, validate
from optibench.calibration.refinement import refine
from optibench.calibration.screen.procedure import measure_screen
from optibench.calibration.sensor import measure_sensor
from optibench.calibration.spot import find_focus, measure_settling
from optibench.calibration.upkeep import check, recentre, settle_sign

__all__ = [
    "CalibrationFailedError",
    "calibrate",
    "check",
    "earlier",
    "find_focus",
    "fit_twin",
    "go_back",
    "leaving_safe",
    "measure_screen",
    "measure_sensor",
    "measure_settling",
    "recentre",
    "refine",
    "refit",
    "settle_sign",
    "validate",
]
