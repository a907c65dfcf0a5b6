"""Scripted captures: a plan, and carrying it out."""

from optibench.experiments.capture.plan import Plan
from optibench.experiments.capture.runner import run_plan

__all__ = ["Plan", "run_plan"]
