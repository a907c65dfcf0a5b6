"""Learning a lens together with a captioner."""

from optibench.experiments.design.config import Design
from optibench.experiments.design.procedure import design

__all__ = ["Design", "design"]
