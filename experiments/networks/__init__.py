"""Neural networks, pretrained or our own."""

from optibench.experiments.networks.captioner import DEFAULT_CAPTIONER, HubCaptioner, load_captioner
from optibench.experiments.networks.detectors import DEFAULT_DETECTOR, Detector, load_detector
from optibench.experiments.networks.features import DEFAULT_FEATURES, Features
from optibench.experiments.networks.unet import UNet, UNetShape

__all__ = [
    "DEFAULT_CAPTIONER",
    "DEFAULT_DETECTOR",
    "DEFAULT_FEATURES",
    "Detector",
    "Features",
    "HubCaptioner",
    "UNet",
    "UNetShape",
    "load_captioner",
    "load_detector",
]
