"""`Lens`, and the files that hold one. Nothing here needs more than NumPy until a file's format does."""

from optibench.core.lens.conventions import Conventions
from optibench.core.lens.lens import Lens, Scale

__all__ = ["Conventions", "Lens", "Scale"]
