"""Results in words, for the terminal and the lab window alike. Each takes the JSON that its command prints."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key.replace('_', ' ')} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_plain, value))}]" if value else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float) else "none" if value is None else str(value)


def diagnosis_lines(found: Mapping[str, Any]) -> list[str]:
    return [
        *_installation_lines(found["installation"]),
        *device_lines(found),
        *optics_lines(found),
        *finding_lines(found),
    ]


def _installation_lines(installed: Mapping[str, Any]) -> Iterator[str]:
    yield f"optibench {installed['optibench']}, Python {installed['python']}"
    yield f"  extras: {_plain(installed['extras'])}"
    yield f"  Thorlabs' library in its usual place: {_plain(installed['mirror_library'])}"
    yield f"  GenTL producers on the search path: {_plain(installed['producers'])}"


def device_lines(found: Mapping[str, Any]) -> Iterator[str]:
    for kind, status in found["devices"].items():
        facts = dict(status)
        driver, serial = facts.pop("driver"), facts.pop("serial")
        yield f"{kind}: {driver}" + f", {serial}" * (serial != "none")
        yield from (f"  {key.replace('_', ' ')}: {_plain(value)}" for key, value in facts.items())


def optics_lines(found: Mapping[str, Any]) -> Iterator[str]:
    if optics := found["optics"]:
        yield f"optics: f/{optics['f_number']:.3g}"
        yield f"  sampling: {optics['pixels_per_lambda_f']:.2f} pixels per λF# (2 is Nyquist)"
        yield f"  one screen pixel: {optics['sensor_pixels_per_screen_pixel']:.3g} sensor pixels"
        if view := optics.get("field_of_view"):
            text = "  field of view: {:.2f}° × {:.2f}°, {:.0f} × {:.0f} mm, {:.0f} × {:.0f} screen pixels"
            yield text.format(*view["degrees"], *view["mm"], *view["screen_pixels"])
        yield f"  largest blur: {optics['largest_blur_pixels']:.0f} sensor pixels across, by defocus at full stroke"


def finding_lines(found: Mapping[str, Any]) -> Iterator[str]:
    for finding in (*found["warnings"], *found["faults"]):
        yield f"{finding['level'].upper()} {finding['where']}: {finding['cause']}"
        yield f"  remedy: {finding['remedy']}"


def fit_lines(fit: Mapping[str, Any]) -> Iterator[str]:
    yield "Designed blur: {designed_blur_scene_pixels:.0f} scene pixels of {scene_pixel_um:.4g} µm".format(**fit)
    matches = {"Best fit": fit["best_fit"]} | ({"Matched blur": fit} if fit["method"] == "mtf" else {})
    for name, match in matches.items():
        yield f"{name}:"
        yield f"  residual            {match['residual_nm']:.1f} nm RMS"
        yield f"  saturated segments  {', '.join(map(str, match['saturated_segments'])) or 'none'}"
        yield f"  PSF difference      {match['psf_difference']:.1%} (relative L2)"
        yield f"  MTF difference      {match['mtf_difference_db']:.1f} dB"
        yield f"  blur                {match['blur_scene_pixels']:.0f} scene pixels"


def estimate_lines(estimate: Mapping[str, Any]) -> Iterator[str]:
    yield "{planned} captures of {scenes} scenes under: ".format(**estimate) + "; ".join(estimate["conditions"])
    time = "" if estimate["seconds"] is None else f"{timedelta(seconds=round(estimate['seconds']))} and "
    yield f"About {time}{estimate['bytes'] / 1e9:.2f} GB, of {estimate['free_bytes'] / 1e9:.0f} GB free"
    missing = ", so the run will calibrate first and these figures are rough" * (estimate["calibration"] == "missing")
    yield f"The calibration is {estimate['calibration']}{missing}."
    if tried := estimate["brightest"]:
        yield (
            f"The brightest scene, {tried['scene']}, reaches {tried['level']:.0%} of the range in "
            f"{tried['exposure_s'] * 1e3:.3g} ms; {tried['saturated']:.2%} of its pixels saturate."
        )
    needs = "; ".join(estimate["operator"])
    yield f"The run will wait for you: {needs}." if needs else "The run will not wait for you once it has started."


def run_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    state = summary["state"] + ", simulated" * summary["simulated"]
    yield f"{summary['captures']} of {summary['planned']} captures ({state}), begun {summary['created']}"
    if not summary["complete"]:
        yield f"Why: {summary['reason']}"
    if summary["retries"] or summary["corrections"]:
        yield "{retries} retries, and {corrections} corrections of drift".format(**summary)
    yield from (f"Suspect: {text}" for text in summary["suspect"])
    if summary["saturated"]:
        yield f"{summary['saturated']} captures saturate; shorten the exposure"
    for missed in summary["missed"][:10]:
        yield "Given up: {scene} through {condition}: {cause}".format(**missed)
    if left_out := summary.get("scenes_left_out"):
        yield f"{left_out} more photos were left out; --first-scenes takes more"
    for condition in summary["conditions"]:
        yield f"{condition['name']}: {condition['captures']} of {condition['planned']} captures"
        yield from [f"  {condition.get('verdict')}"] * bool(condition.get("verdict"))
    if "views" in summary:
        from optibench.experiments.report.words import headline_lines

        yield from headline_lines(summary)
    if errors := summary.get("wavefront_error_nm"):
        yield "Wavefront error: {uncalibrated:.0f} nm RMS uncalibrated, {calibrated:.1f} nm calibrated".format(**errors)
    if page := summary.get("report", summary.get("summary_page")):
        yield f"Open {Path(page).resolve()}"
