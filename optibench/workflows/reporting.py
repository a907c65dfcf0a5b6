"""From a run file to its page."""

from collections.abc import Mapping
from typing import Any

from optibench.core.storage.run import Run
from optibench.core.types import FilePath, Progress, silent
from optibench.experiments.evaluation import evaluate, mean_scores
from optibench.experiments.report import check_page_name, write_report


def report(
    run_file: FilePath,
    out: FilePath,
    captioner: str | None,
    progress: Progress = silent,
    true_errors_nm: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """Attack and caption a run, write its page, and return the page's main figures."""
    check_page_name(out)
    with Run.open(run_file) as run:
        evaluation = evaluate(run, captioner, progress)
        write_report(run, evaluation, out, true_errors_nm)
        summary = run.summary()
        for entry, condition, scenes in zip(summary["conditions"], run.conditions, evaluation.scenes, strict=True):
            entry |= {key: condition.fit.get(key) for key in ("method", "verdict")} | {
                "blur_scene_pixels": condition.blur
            }
            entry |= {kind: score._asdict() for kind, score in mean_scores(scenes).items()}
    captions = {"captioner": evaluation.captions.model, "captions_missing": evaluation.captions.missing}
    return summary | captions | {"run": str(run_file), "report": str(out)}
