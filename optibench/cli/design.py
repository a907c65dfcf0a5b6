"""`optibench design`."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optibench.cli.output import Json, emit, progress_bars


def design(
    config: Annotated[Path, Argument(help="A TOML file that says what to learn, and on which photos.")],
    out: Annotated[Path | None, Option(help="The folder to learn in; by default named after the file.")] = None,
    as_json: Json = False,
) -> None:
    """Learn a lens together with a captioner. The same command continues one that was stopped."""
    from optibench.core.types import silent
    from optibench.experiments.design import Design, design
    from optibench.experiments.networks.running import ranks

    settings, folder = Design.load(config), out or config.with_suffix(".design")
    with progress_bars() if ranks().is_main_process else nullcontext(silent) as progress:
        found = design(settings, folder, progress)
    if ranks().is_main_process:
        found["files"] = {kind: str(folder / name) for kind, name in found["files"].items()}
        emit(as_json, found, _lines(found))


def _lines(found: Mapping[str, Any]) -> Iterator[str]:
    yield (
        "Learned from {photos:,} pictures, with {words:,} words".format(**found)
        + " (simulated bench)" * found["simulated"]
    )
    for split in filter(found.__contains__, ("validation", "test")):
        yield "{split}, {photos:,} pictures: CIDEr {cider:.3f}, BLEU-4 {bleu_4:.3f}".format(split=split, **found[split])
    if "recoverable" in (figures := found["validation"]):
        yield "The lens blurs over {blur_pixels:.0f} scene pixels.".format(**figures)
        yield "A linear attacker recovers {recoverable:.0%} of the detail.".format(**figures)
        yield "That is no measure of privacy: capture through the lens, and run `optibench evaluate`."
    yield from (f"Wrote {file}" for file in found["files"].values())
