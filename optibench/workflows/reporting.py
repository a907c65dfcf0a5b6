"""From run files to their page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from optibench.core.storage.run import Run
from optibench.core.types import FilePath, Progress, silent
from optibench.experiments.datasets.sources import as_list
from optibench.experiments.evaluation import Results, Settings, evaluate
from optibench.experiments.evaluation.results import folder_of
from optibench.experiments.report import check_report, write_report


def report(
    runs: FilePath | Sequence[FilePath],
    out: FilePath,
    *,
    figures: str = "svg",
    shareable: bool = False,
    changes: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    true_errors_nm: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """Write the page, and return the first run's main figures, with every run's in `runs`.

    A run is evaluated first if it never was, has grown since or lacked a model, or if `changes` alter its settings.
    """
    check_report(out, figures)
    files = list({Path(run).resolve(): Path(run) for run in as_list(runs)}.values())
    now = [_summary(file) for file in files]
    evaluated = {file: _current(file, state, changes or {}, progress) for file, state in zip(files, now, strict=True)}
    folder = write_report(evaluated, out, figures=figures, shareable=shareable, true_errors_nm=true_errors_nm)
    each = [describe(file, results) for file, results in evaluated.items()]
    return each[0] | {"runs": each, "report": str(out), "files": str(folder)}


def describe(run_file: FilePath, results: Results) -> dict[str, Any]:
    """A run's summary, with how each lens fits the mirror and the evaluation's main figures."""
    with Run.open(run_file) as run:
        fits = [{key: condition.fit.get(key) for key in ("method", "verdict")} for condition in run.conditions]
    conditions = [entry | fit for entry, fit in zip(results.run["conditions"], fits, strict=True)]
    places = {"run": str(run_file), "results": str(folder_of(run_file) / "results.json")}
    return results.run | results.summary() | {"conditions": conditions} | places


def _summary(run_file: Path) -> dict[str, Any]:
    with Run.open(run_file) as run:
        return run.summary()


def _current(run_file: Path, summary: Mapping[str, Any], changes: Mapping[str, Any], progress: Progress) -> Results:
    folder = folder_of(run_file)
    results = Results.load(folder) if (folder / "results.json").exists() else None
    settings = Settings(**(results.settings if results else {}) | dict(changes))
    if (
        results
        and results.is_of(summary)
        and results.settings == settings.stored()
        and not any(each.unavailable for each in results.not_run)
        and all((folder / "gallery" / shown.file).exists() for shown in results.gallery)
    ):
        return results
    return evaluate(run_file, settings, progress)
