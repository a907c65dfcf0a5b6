"""A calibration for people: its first steps alone, its picture, and its findings in words."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from optibench.calibration import find_focus, measure_sensor, measure_settling
from optibench.calibration.validation import compare, setup_of
from optibench.calibration.watching import Watcher, unwatched
from optibench.core.bench import Bench
from optibench.core.descent import cores_for_torch
from optibench.core.errors import OptibenchError
from optibench.core.files import replacing
from optibench.core.settings import BenchSettings
from optibench.core.storage.calibration import Calibration
from optibench.experiments.report.figures import comparison_figure


def draw_validation(calibration: Calibration, settings: BenchSettings) -> Path:
    """Write the unseen frames, their prediction and the residual beside the calibration's file."""
    file = settings.calibration_file
    out = file.with_name(f"{file.stem}{'' if calibration.passed else '-failed'}.png")
    with cores_for_torch():
        found = compare(calibration, calibration.probes["unseen"], setup_of(calibration, settings))
    frames = [(each.data, each.model, each.noise) for each in found.glimpses]
    with replacing(out) as temporary:
        comparison_figure(_verdict(calibration.summary()), frames, found.verdict.errors_nm).savefig(temporary, dpi=110)
    return out


def stated_error(settings: BenchSettings) -> float | None:
    """Of the bench's calibration, if it has one that can be read."""
    with suppress(OptibenchError):
        return Calibration.load(settings.calibration_file).verdict.error_nm
    return None


def first_steps(bench: Bench, with_focus: bool, watch: Watcher = unwatched) -> dict[str, Any]:
    """Measure the sensor, and then the focus and the mirror's settling. Nothing is saved."""
    sensor = measure_sensor(bench)
    found: dict[str, Any] = {"passed": True, "simulated": bench.simulated, "sensor": sensor.summary()}
    if with_focus:
        watch(focus := find_focus(bench, sensor))
        found |= focus.summary() | {"settle_ms": measure_settling(bench, sensor, focus) * 1e3}
    return found


def describe_first_steps(found: Mapping[str, Any]) -> Iterator[str]:
    yield _describe_sensor(found["sensor"]) + " (simulated)" * found["simulated"]
    if "focus" in found:
        yield "The focus is at {focus:.3f} {unit}, on pixel {spot}.".format(**found)
        yield "The mirror settles in {settle_ms:g} ms.".format(**found)


def _verdict(found: Mapping[str, Any]) -> str:
    return f"{'Passed' if found['passed'] else 'Failed'}{' (simulated bench)' * found['simulated']}: {found['reason']}."


def _describe_sensor(sensor: Mapping[str, Any]) -> str:
    return (
        "sensor: {gain_dn_per_electron:.3g} DN per electron, read noise {read_noise_electrons:.1f} e, black "
        "{black_dn:.1f} DN, linear to {linear_to_dn:.0f} DN, {hot_pixels} hot pixels"
    ).format(**sensor)


def describe(found: Mapping[str, Any], settings: BenchSettings) -> Iterator[str]:
    """`found` is a calibration's `summary()`."""
    yield _verdict(found)
    yield (
        f"  unseen frames: {min(found['errors_nm']):.1f} to {max(found['errors_nm']):.1f} nm, correlation "
        f"{found['psf_correlation']:.4f}, residual {found['residual_to_noise']:.2f} times the noise"
    )
    yield f"  {_describe_sensor(found['sensor'])}"
    yield (
        f"  mirror: gain {found['gain']:+.2f}, turned {found['rotation_deg']:.1f}°{', flipped' * found['flip']}, "
        f"hysteresis {found['hysteresis_loop']:.1%}, creep {found['creep_per_decade']:.1%} a decade, "
        f"settles in {found['settle_ms']:g} ms"
    )
    yield (
        f"  optics: f/{found['f_number']:.2f} (typed: f/{settings.f_number:.2f}), static aberration "
        f"{found['static_nm']:.0f} nm RMS, the source's image {found['source_image_um']:.1f} µm"
    )
    if screen := found["screen"]:
        flicker = f"flicker {screen['flicker_hz']:.0f} Hz" if screen["flicker_hz"] else "no flicker"
        yield (
            f"  screen: {screen['sensor_pixels_per_screen_pixel']:.3f} sensor pixels each (typed: "
            f"{settings.screen_scale:.3f}), turned {screen['rotation_deg']:.1f}°{', mirrored' * screen['mirrored']}, "
            f"registered to {screen['homography_residual_pixels']:.2f} pixels"
        )
        yield (
            f"          gamma {screen['gamma'][1]:.2f}, vignetting {screen['vignetting']:.0%}, latency "
            f"{screen['latency_ms']:.0f} ms, {flicker}, in focus {found['screen_focus_mm']:+.2f} mm from the source"
        )
    yield f"  twin: {found['twin_frames']} frames in {found['twin_seconds']:.0f} s"
    for state in ("weak", "dead"):
        if segments := found[f"{state}_segments"]:
            yield f"{state.title()} segments: {', '.join(map(str, segments))}. The twin works around them."
    if found["ghost_share"]:
        yield (
            f"Privacy leak: {found['ghost_share']:.2%} of the light reaches the sensor without meeting the mirror, as "
            "a sharp ghost. Attacks are given it; a wedged or pellicle beam splitter removes it."
        )
    if not screen and settings.screen.driver != "none":
        yield "The screen is not calibrated, so scenes are refused until `optibench calibrate --step screen`."
    if screen and screen["one_psf_holds_pixels"]:
        yield f"One PSF holds only within {screen['one_psf_holds_pixels']:.0f} sensor pixels of the axis."
    if not found["sign_known"]:
        yield (
            "Without a stage, the sign of the even modes (defocus, astigmatism, spherical) is unknown. PSFs do not "
            "depend on it. `optibench calibrate --settle-sign` has you move the camera once, which settles it."
        )
        if settings.source.is_broad:
            yield "Without a stage or a laser, the wavefront's size is good only to some per cent. The PSFs hold."
