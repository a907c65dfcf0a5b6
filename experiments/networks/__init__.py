"""Neural networks, pretrained or our own."""

from optibench.experiments.networks.captioner import DEFAULT_CAPTIONER, HubCaptioner

__all__ = ["DEFAULT_CAPTIONER", "HubCaptioner"]
