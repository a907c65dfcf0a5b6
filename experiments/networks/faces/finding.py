"""Where a face and its landmarks are, by dlib."""

from math import ceil, log2
from pathlib import Path

import numpy as np

from optibench.core.errors import InputError
from optibench.core.files import existing_file
from optibench.core.types import Array
from optibench.experiments.networks.pretrained import loading, version_of

_LEAST_SIDE = 200  # of a portrait whose face has the 80 pixels that the detector needs
_CENTRAL = 0.44  # the share of a pair list's photo that its face spans


class FaceFinder:
    """`folder` holds dlib's predictor of so many landmarks."""

    def __init__(self, folder: Path, landmarks: int = 5) -> None:
        file = existing_file(folder / f"shape_predictor_{landmarks}_face_landmarks.dat")
        with loading("dlib", "faces"):
            import dlib
        try:
            self._predictor = dlib.shape_predictor(str(file))
        except RuntimeError as error:
            raise InputError(f"{file}: it is damaged, cut short, or another model") from error
        self._detector, self._rectangle = dlib.get_frontal_face_detector(), dlib.rectangle
        self.version = version_of(file)

    def boxes(self, picture: Array) -> Array:
        """Rows of left, top, right and bottom."""
        doublings = max(ceil(log2(_LEAST_SIDE / max(picture.shape))), 0)
        found = self._detector(np.ascontiguousarray(picture), doublings)
        return np.array([[box.left(), box.top(), box.right(), box.bottom()] for box in found]).reshape(-1, 4)

    def landmarks(self, picture: Array) -> Array:
        """The x and y of each, for the face that covers the middle; or for a central box, if none is found there."""
        middle, boxes = np.array(picture.shape[1::-1]) / 2, self.boxes(picture)
        boxes, half = boxes[covering(boxes, middle)], _CENTRAL * middle.min()
        box = min(
            boxes,
            key=lambda box: np.hypot(*((box[:2] + box[2:]) / 2 - middle)),
            default=np.concatenate([middle - half, middle + half]),
        )
        shape = self._predictor(np.ascontiguousarray(picture), self._rectangle(*map(int, box)))
        return np.array([[point.x, point.y] for point in shape.parts()], float)


def covering(boxes: Array, point: Array) -> Array:
    return np.asarray(((boxes[:, :2] <= point) & (point <= boxes[:, 2:])).all(1))
