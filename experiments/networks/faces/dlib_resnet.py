"""dlib's face recogniser in torch, so that it runs in batches, on a GPU, and can be trained further."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from optibench.core.errors import InputError
from optibench.core.files import existing_file
from optibench.experiments.networks.faces.recogniser import Recogniser
from optibench.experiments.networks.pretrained import version_of
from optibench.experiments.networks.running import ranks

FILE = "dlib_face_recognition_resnet_model_v1.dat"
_CONVOLUTIONS, _MEANS = 29, (122.782, 117.001, 104.298)
_FACE = ((0.85957, 0.21350), (0.64606, 0.22897), (0.12058, 0.21373), (0.33409, 0.22906), (0.49011, 0.62780))


class DlibResNet(Recogniser):
    """From dlib's own file in a folder."""

    name, size, landmarks = "dlib", 150, 5
    template: ClassVar = {(n,): (25 + 100 * x, 25 + 100 * y) for n, (x, y) in enumerate(_FACE)}

    def __init__(self, folder: Path) -> None:
        super().__init__()
        file = existing_file(folder / FILE)
        stream = _Stream(file.read_bytes())
        try:
            self.layers = nn.ModuleList(stream.convolution() for _ in range(_CONVOLUTIONS))
            stream.seek(b"fc_2")
            outputs, inputs = stream.integers(2)
            self.projection = nn.Parameter(stream.tensor().view(inputs, outputs))
        except (ValueError, IndexError, RuntimeError) as error:
            raise InputError(f"{file}: it is damaged, cut short, or another model") from error
        self.version = version_of(file)
        self.to(ranks().device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def forward(self, faces: Tensor) -> Tensor:
        x = (255 * faces - faces.new_tensor(_MEANS)[:, None, None]) / 256
        x = functional.max_pool2d(self.layers[0](x).relu(), 3, 2)
        for first, second in zip(self.layers[1::2], self.layers[2::2], strict=True):
            change = second(first(x).relu())
            if change.shape != x.shape:  # dlib adds tensors of unlike shape by padding both with zeros
                x = functional.avg_pool2d(x, 2)
                x = functional.pad(x, (0, 0, 0, 0, 0, change.shape[1] - x.shape[1]))
                change = functional.pad(change, (0, x.shape[-1] - change.shape[-1]) * 2)
            x = (x + change).relu()
        with torch.autocast(x.device.type, enabled=False):
            return x.float().mean((2, 3)) @ self.projection


class _Stream:
    """As much of dlib's serial format as holds the weights. Each layer begins with its name."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def seek(self, name: bytes) -> None:
        self._at = self._content.index(bytes([1, len(name)]) + name, self._at) + 2 + len(name)

    def integers(self, count: int) -> list[int]:
        """Each is its length in bytes, and then those."""
        found = []
        for _ in range(count):
            start, self._at = self._at + 1, self._at + 1 + self._content[self._at]
            found.append(int.from_bytes(self._content[start : self._at], "little"))
        return found

    def tensor(self) -> Tensor:
        _version, *shape = self.integers(5)
        values = np.frombuffer(self._content, "<f4", int(np.prod(shape)), self._at)
        self._at += values.nbytes
        return torch.tensor(values)

    def convolution(self) -> nn.Sequential:
        """With the scale and shift that follow it."""
        self.seek(b"con_4")
        values = self.tensor()
        filters, size, _, stride, _, padding = self.integers(6)
        self.seek(b"affine_")
        weights, (scale, shift) = values[:-filters].view(filters, -1, size, size), self.tensor().view(2, filters)
        convolution, affine = nn.Conv2d(weights.shape[1], filters, size, stride, padding), nn.BatchNorm2d(filters)
        convolution.load_state_dict({"weight": weights, "bias": values[-filters:]})
        affine.load_state_dict(
            affine.state_dict()
            | {"weight": scale, "bias": shift, "running_var": torch.full_like(scale, 1 - affine.eps)}
        )
        return nn.Sequential(convolution, affine)
