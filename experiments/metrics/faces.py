"""The size of the faces in an original, since a blur hides a face only in proportion to it."""

from functools import cache
from typing import Any

from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from optibench.core.types import Array


@cache
def _detector() -> Any:
    return Cascade(lbp_frontal_face_cascade_filename())


def face_width(image: Array) -> int | None:
    """Pixels across the widest frontal face that a plain cascade finds. None does not mean that there is none."""
    faces = _detector().detect_multi_scale(
        img=image,
        scale_factor=1.1,
        step_ratio=1,
        min_size=(24, 24),
        max_size=image.shape[:2],
        min_neighbor_number=8,
    )
    return max((int(face["width"]) for face in faces), default=None)
