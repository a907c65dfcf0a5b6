"""AdaFace (Kim, Jain and Liu, 2022), from one of its authors' checkpoints: IR-18, 34, 50 or 101."""

from pathlib import Path
from typing import ClassVar

from torch import Tensor, nn

from optibench.core.errors import InputError
from optibench.experiments.networks.faces.recogniser import Recogniser
from optibench.experiments.networks.pretrained import version_of
from optibench.experiments.networks.running import ranks
from optibench.experiments.networks.weights import read_checkpoint

_UNITS = {sum(units): units for units in ((2, 2, 2, 2), (3, 4, 6, 3), (3, 4, 14, 3), (3, 13, 30, 3))}


class AdaFace(Recogniser):
    """The layers are named as in the checkpoints. The template is ArcFace's: eyes, nose, and the mouth's corners."""

    name, size, landmarks = "AdaFace", 112, 68
    template: ClassVar = {
        tuple(range(36, 42)): (38.2946, 51.6963),
        tuple(range(42, 48)): (73.5318, 51.5014),
        (30,): (56.0252, 71.7366),
        (48,): (41.5493, 92.3655),
        (54,): (70.7299, 92.2041),
    }

    def __init__(self, file: Path) -> None:
        super().__init__()
        stored = {k.removeprefix("model."): t for k, t in read_checkpoint(file).items() if k.startswith("model.")}
        try:
            units = _UNITS[len({key.split(".")[1] for key in stored if key.startswith("body.")})]
            self.input_layer = nn.Sequential(_convolution(3, 64), nn.BatchNorm2d(64), nn.PReLU(64))
            self.body = nn.Sequential()
            for stage, count in enumerate(units):
                width = 64 << stage
                self.body.append(_Unit(max(width // 2, 64), width, 2))
                self.body.extend(_Unit(width, width, 1) for _ in range(count - 1))
            self.output_layer = nn.Sequential(
                nn.BatchNorm2d(512),
                nn.Identity(),
                nn.Flatten(),
                nn.Linear(512 * 7 * 7, 512),
                nn.BatchNorm1d(512, affine=False),
            )
            self.load_state_dict(stored)
        except (KeyError, RuntimeError) as error:
            raise InputError(f"{file}: it is none of AdaFace's own checkpoints of IR-18, 34, 50 or 101") from error
        self.version = version_of(file)
        self.to(ranks().device).eval()

    def forward(self, faces: Tensor) -> Tensor:
        """It was trained on blue, green and red from -1 to 1."""
        return nn.functional.normalize(self.output_layer(self.body(self.input_layer(2 * faces.flip(1) - 1))).float())


class _Unit(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.shortcut_layer = (
            nn.MaxPool2d(1, stride)
            if inputs == width
            else nn.Sequential(_convolution(inputs, width, stride, 1), nn.BatchNorm2d(width))
        )
        self.res_layer = nn.Sequential(
            *(nn.BatchNorm2d(inputs), _convolution(inputs, width), nn.BatchNorm2d(width)),
            *(nn.PReLU(width), _convolution(width, width, stride), nn.BatchNorm2d(width)),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.res_layer(x) + self.shortcut_layer(x)  # type: ignore[no-any-return]


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
