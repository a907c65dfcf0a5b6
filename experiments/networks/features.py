"""What a pretrained image classifier sees in a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from optibench.core.types import Array
from optibench.experiments.networks.pretrained import loading, version_of
from optibench.experiments.networks.running import as_batch, inferring, ranks

DEFAULT_FEATURES = "timm/resnet18.a1_in1k"


class Features:
    """A timm model's pooled features, by its name on the hub or its folder. The whole picture is stretched to fit."""

    def __init__(self, name: str = DEFAULT_FEATURES) -> None:
        with loading(name, "evaluate"):
            import timm

            place = "local-dir" if Path(name).is_dir() else "hf-hub"
            model = timm.create_model(f"{place}:{name}", pretrained=True, num_classes=0)
        about, device = timm.data.resolve_model_data_config(model), ranks().device  # type: ignore[attr-defined,no-untyped-call]
        self._model, self._size = model.to(device).eval(), about["input_size"][:0:-1]
        self._mean, self._spread = (torch.tensor(about[key], device=device)[:, None, None] for key in ("mean", "std"))
        self.version = version_of(name)

    def __call__(self, pictures: Sequence[Array]) -> Array:
        batch = as_batch([np.asarray(Image.fromarray(picture).resize(self._size)) for picture in pictures])
        with inferring():
            return np.asarray(self._model((batch - self._mean) / self._spread).float().cpu())
