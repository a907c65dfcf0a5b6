"""Finding, aligning and recognising faces."""

from optibench.experiments.networks.faces.adaface import AdaFace
from optibench.experiments.networks.faces.dlib_resnet import DlibResNet
from optibench.experiments.networks.faces.finding import FaceFinder
from optibench.experiments.networks.faces.recogniser import Recogniser

__all__ = ["AdaFace", "DlibResNet", "FaceFinder", "Recogniser"]
