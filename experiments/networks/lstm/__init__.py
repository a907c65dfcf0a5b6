"""The paper's captioners: an LSTM that attends to a ResNet's features."""

from optibench.experiments.networks.lstm.captioner import CAPTIONER_FILE, CaptionerShape, LstmCaptioner

__all__ = ["CAPTIONER_FILE", "CaptionerShape", "LstmCaptioner"]
