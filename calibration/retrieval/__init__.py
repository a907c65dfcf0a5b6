"""Wavefronts, and a mirror's influence, from through-focus stacks that any instrument recorded."""

from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.procedure import retrieve
from optibench.calibration.retrieval.result import Retrieval, StackFit
from optibench.calibration.retrieval.stacks import read_stack

__all__ = ["Instrument", "Retrieval", "StackFit", "read_stack", "retrieve"]
