"""Wavefronts, and a mirror's influence, from through-focus stacks that any instrument recorded."""

from optibench.calibration.retrieval.influence import fit_influence
from optibench.calibration.retrieval.instrument import Instrument
from optibench.calibration.retrieval.pokes import Poke, Pokes, read_pokes
from optibench.calibration.retrieval.procedure import retrieve
from optibench.calibration.retrieval.response import Influence, Response
from optibench.calibration.retrieval.result import Retrieval, StackFit
from optibench.calibration.retrieval.stacks import read_stack

__all__ = [
    "Influence",
    "Instrument",
    "Poke",
    "Pokes",
    "Response",
    "Retrieval",
    "StackFit",
    "fit_influence",
    "read_pokes",
    "read_stack",
    "retrieve",
]
