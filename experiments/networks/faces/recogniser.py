"""What face recognisers share."""

from collections.abc import Sequence
from math import ceil
from typing import ClassVar, Self

import numpy as np
from PIL import Image
from skimage.transform import SimilarityTransform
from torch import nn

from optibench.core.types import Array
from optibench.experiments.networks.running import as_batch, inferring


class Recogniser(nn.Module):
    """Maps aligned faces, RGB from 0 to 1, to points that lie close for one person.

    Attributes:
        size: Pixels across an aligned face.
        landmarks: How many dlib is to find.
        template: Each point of an aligned face: the landmarks that it is the mean of, and its x and y.
    """

    name: ClassVar[str]
    size: ClassVar[int]
    landmarks: ClassVar[int]
    template: ClassVar[dict[tuple[int, ...], tuple[float, float]]]
    version: str

    def train(self, mode: bool = True) -> Self:
        """Its normalising layers keep their statistics even while it learns."""
        return super().train(False)

    def align(self, picture: Array, landmarks: Array) -> Array:
        points = np.array([landmarks[list(indices)].mean(0) for indices in self.template])
        # Pillow's pixels have their centres at halves.
        backward = SimilarityTransform.from_estimate(np.array(list(self.template.values())) + 0.5, points + 0.5)
        finer = ceil(backward.scale / 1.5)
        matrix = (backward.params[:2] / (finer, finer, 1)).ravel().tolist()
        face = Image.fromarray(picture).transform(
            (self.size * finer,) * 2, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return np.asarray(face.reduce(finer))

    def embed(self, faces: Sequence[Array]) -> Array:
        with inferring():
            return np.asarray(self(as_batch(faces)).float().cpu())
