"""Filling in the page."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from optibench.core.files import check_suffix, replacing
from optibench.core.pages import render
from optibench.core.storage.run import Run
from optibench.core.tables import refuse_unknown
from optibench.core.types import FilePath
from optibench.experiments.evaluation.results import Results
from optibench.experiments.report import plots, tables, words
from optibench.experiments.report.chapter import Chapter
from optibench.experiments.report.files import Files


def check_report(out: FilePath, figures: str) -> None:
    check_suffix(out, "a report", ".html", ".htm")
    refuse_unknown([figures], ("svg", "pdf"), "kind of figure")


def write_report(
    evaluated: Mapping[Path, Results],
    out: FilePath,
    *,
    figures: str = "svg",
    shareable: bool = False,
    true_errors_nm: Mapping[str, float] | None = None,
) -> Path:
    """Write the page of some runs, and return the folder of its figures and tables.

    `true_errors_nm` are the simulator's own `uncalibrated` and `calibrated` wavefront errors.
    """
    check_report(out, figures)
    files, folder = Files(figures), Path(out).with_suffix(".files")
    named = list(zip(_names(list(evaluated)), evaluated.values(), strict=True))
    with ExitStack() as stack:
        chapters = [
            Chapter(stack.enter_context(Run.open(file)), name, results, f"{n}-" * (len(named) > 1), files, shareable)
            for n, (file, (name, results)) in enumerate(zip(evaluated, named, strict=True), 1)
        ]
        page = render(
            Path(__file__).with_name("page.html"),
            chapters=chapters,
            trade_off=files.figure("privacy-utility", plots.trade_off_figure(named)),
            shareable=shareable,
            folder=folder.name,
            true_errors=true_errors_nm,
            words=words,
            tables=tables,
        )
    files.csv("scores", tables.scores_sheet(named))
    files.csv("curves", tables.curves_sheet(named))
    files.write(folder)
    with replacing(out) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder


def _names(runs: Sequence[Path]) -> list[str]:
    """As few folders of each path as tell them apart."""
    paths = [run.resolve().parts for run in runs]
    depth = next((n for n in range(1, max(map(len, paths))) if len({path[-n:] for path in paths}) == len(paths)), 1)
    return ["/".join(path[-depth:]) for path in paths]
