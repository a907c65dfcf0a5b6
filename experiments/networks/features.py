"""What a pretrained image classifier sees in a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from optibench.core.types import Array
from optibench.experiments.networks.pretrained import loading, version_of
from optibench.experiments.networks.running import as_batch, inferring, ranks

DEFAULT_FEATURES = "timm/resnet18.a1_in1k"


class Encoder(nn.Module):
    """A timm model up to its last map of features, for sRGB from 0 to 1. `Encoder(name)` alone has random weights.

    Its normalising layers keep their statistics also in training, so no picture's features depend on its batch.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, pretrained: bool = False) -> None:
        super().__init__()
        with loading(name.partition(":")[2] or name, "evaluate"):
            import timm

            self.model: Any = cast(Any, timm).create_model(name, pretrained=pretrained, num_classes=0)
        about = timm.data.resolve_model_data_config(self.model)  # type: ignore[attr-defined,no-untyped-call]
        self.size, self.channels = about["input_size"][:0:-1], int(self.model.num_features)
        self.architecture: str = self.model.pretrained_cfg["architecture"]
        for buffer, key in (("mean", "mean"), ("spread", "std")):
            self.register_buffer(buffer, torch.tensor(about[key])[:, None, None])
        self.model.to(memory_format=torch.channels_last).eval()

    @classmethod
    def pretrained(cls, name: str) -> "Encoder":
        """By its name on the hub, or its folder."""
        return cls(f"{'local-dir' if Path(name).is_dir() else 'hf-hub'}:{name}", pretrained=True)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pictures: Tensor) -> Tensor:
        normal = ((pictures - self.mean) / self.spread).contiguous(memory_format=torch.channels_last)
        features: Tensor = self.model.forward_features(normal)
        return features


class Features:
    """A pretrained `Encoder`'s pooled features. The whole picture is stretched to fit."""

    def __init__(self, name: str = DEFAULT_FEATURES) -> None:
        self._encoder, self.version = Encoder.pretrained(name).to(ranks().device), version_of(name)

    def __call__(self, pictures: Sequence[Array]) -> Array:
        encoder = self._encoder
        batch = as_batch([np.asarray(Image.fromarray(picture).resize(encoder.size)) for picture in pictures])
        with inferring():
            return np.asarray(encoder.model.forward_head(encoder(batch)).float().cpu())
