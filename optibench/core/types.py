"""Small types that the whole package shares."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")

Array = NDArray[Any]
FilePath = str | PathLike[str]
Shape = tuple[int, int]
"""Rows, columns."""

Progress = Callable[[str, int, int], None]
"""Told the name of a task, the steps done and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


def tracked(items: Sequence[T], task: str, progress: Progress) -> Iterator[T]:
    """Yield the items, reporting each as one step of the task."""
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    progress(task, len(items), len(items))


class Roi(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def around(cls, centre: tuple[int, int], shape: Shape) -> "Roi":
        """The rectangle whose pixel `shape // 2` is `centre`."""
        return cls(centre[0] - shape[0] // 2, centre[1] - shape[1] // 2, *shape)

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def centre(self) -> tuple[int, int]:
        return self.top + self.height // 2, self.left + self.width // 2

    def grown(self, margin: int) -> "Roi":
        return Roi(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def overlap(self, other: "Roi") -> "Roi":
        """The pixels in both rectangles; empty if there are none."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        right = min(self.left + self.width, other.left + other.width)
        return Roi(top, left, max(bottom - top, 0), max(right - left, 0))

    def within(self, outer: "Roi") -> tuple[slice, slice]:
        """Where this rectangle lies in an array that covers `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)
