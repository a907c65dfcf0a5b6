"""Pretrained object detectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from optibench.core.types import Array
from optibench.experiments.networks.pretrained import loading, quiet_transformers, version_of
from optibench.experiments.networks.running import as_batch, by_shape, inferring, ranks
from optibench.experiments.networks.weights import read_checkpoint

DEFAULT_DETECTOR, FASTER_RCNN = "facebook/detr-resnet-50", "faster-rcnn"


class Detector(Protocol):
    version: str
    names: dict[int, str]

    def __call__(self, pictures: Sequence[Array]) -> list[Array]:
        """For each 8-bit sRGB picture, rows of x, y, width, height, confidence and a key of `names`."""


def load_detector(name: str) -> Detector:
    """`faster-rcnn` is torchvision's, and so is a file of its weights. Any other is on the hub, or a folder."""
    return FasterRcnn(name) if name == FASTER_RCNN or Path(name).is_file() else HubDetector(name)


class HubDetector:
    """Pictures are enlarged by half, to a short side between 384 and 800 pixels."""

    def __init__(self, name: str = DEFAULT_DETECTOR) -> None:
        with loading(name, "evaluate"):
            transformers = quiet_transformers()
            self._processor: Any = transformers.AutoImageProcessor.from_pretrained(name)
            self.model: Any = transformers.AutoModelForObjectDetection.from_pretrained(name)
        self.model.to(ranks().device, memory_format=torch.channels_last).eval()
        self.version, self.names = version_of(name), dict(self.model.config.id2label)

    def __call__(self, pictures: Sequence[Array]) -> list[Array]:
        return by_shape(pictures, self._detect)

    def _detect(self, pictures: list[Array]) -> list[Array]:
        shape, size = pictures[0].shape[:2], self._processor.size
        if size.get("shortest_edge"):  # other models take one size alone
            size = {"shortest_edge": int(np.clip(1.5 * min(shape), 384, 800)), "longest_edge": 1333}
        inputs = self._processor(images=pictures, size=size, input_data_format="channels_last", return_tensors="pt")
        with inferring():
            found = self.model(inputs["pixel_values"].to(self.model.device, memory_format=torch.channels_last))
        found.logits, found.pred_boxes = found.logits.float(), found.pred_boxes.float()
        return list(map(_rows, self._processor.post_process_object_detection(found, 0.0, [shape] * len(pictures))))


class FasterRcnn:
    """ResNet-50 with a feature pyramid, as it was trained on COCO."""

    def __init__(self, name: str = FASTER_RCNN) -> None:
        with loading(name, "evaluate"):
            from torchvision.models import detection

            official = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1
            self.model = detection.fasterrcnn_resnet50_fpn(
                weights=official if name == FASTER_RCNN else None, weights_backbone=None
            )
            if name != FASTER_RCNN:
                self.model.load_state_dict(read_checkpoint(Path(name)))
        self.model.to(ranks().device).eval()
        self.version = f"torchvision's {official}" if name == FASTER_RCNN else version_of(name)
        self.names = dict(enumerate(official.meta["categories"]))

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Array]) -> list[Array]:
        return by_shape(pictures, lambda alike: list(map(_rows, self.model(list(as_batch(alike))))))


def _rows(found: dict[str, Tensor]) -> Array:
    corner, far = found["boxes"].split(2, 1)
    return torch.column_stack([corner, far - corner, found["scores"], found["labels"]]).cpu().numpy()
