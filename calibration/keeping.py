"""A bench's calibration file, and those that came before it."""

import re
import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from optibench.core.bench import Bench
from optibench.core.errors import CalibrationError
from optibench.core.exits import uninterrupted
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration


class CalibrationFailedError(CalibrationError):
    """The twin did not predict unseen frames. `calibration` is the rejected result."""

    def __init__(self, message: str, calibration: Calibration) -> None:
        super().__init__(message)
        self.calibration = calibration


def keep(calibration: Calibration, settings: BenchSettings) -> None:
    """Save a calibration, without losing the one before it. One that failed is saved apart, and raised."""
    file = settings.calibration_file
    if not calibration.passed:
        rejected = file.with_stem(f"{file.stem}-failed")
        calibration.save(rejected)
        message = f"the calibration failed: {calibration.verdict.reason}; its frames are in {rejected}"
        raise CalibrationFailedError(message, calibration)
    _set_aside(file)
    calibration.save(file)


def earlier(settings: BenchSettings) -> list[Path]:
    """The calibrations that are kept under dated names, newest first."""
    file = settings.calibration_file
    dated = re.compile(rf"{re.escape(file.stem)}-\d{{8}}-\d{{6}}\+*{re.escape(file.suffix)}")
    found = [each for each in file.parent.glob("*") if dated.fullmatch(each.name)]
    return sorted(found, key=lambda each: each.stem, reverse=True)


def go_back(bench: Bench, file: Path) -> Calibration:
    """Make one of the `earlier` calibrations the bench's again. The present one takes its place among them."""
    if file not in earlier(bench.settings):
        raise CalibrationError(f"{file} is none of this bench's earlier calibrations")
    Calibration.load(file).check_bench(bench.identity())
    with uninterrupted():
        _set_aside(bench.settings.calibration_file)
        file.replace(bench.settings.calibration_file)
        bench.use(None)
    return bench.calibration


def _set_aside(file: Path) -> None:
    if file.exists():
        stamp = f"{file.stem}-{datetime.fromtimestamp(file.stat().st_mtime, UTC):%Y%m%d-%H%M%S}"
        names = (file.with_stem(stamp + "+" * repeats) for repeats in count())
        with uninterrupted():
            shutil.copy2(file, next(name for name in names if not name.exists()))
