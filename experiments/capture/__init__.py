"""Scripted captures: a plan, carrying it out, and pictures in and out."""

from optibench.experiments.capture.dry_run import dry_run
from optibench.experiments.capture.exporting import export
from optibench.experiments.capture.importing import import_run
from optibench.experiments.capture.plan import Plan
from optibench.experiments.capture.runner import Runner, RunStoppedError, run_plan

__all__ = ["Plan", "RunStoppedError", "Runner", "dry_run", "export", "import_run", "run_plan"]
