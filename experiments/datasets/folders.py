"""Photos in a folder, as people have them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from optibench.core.errors import InputError
from optibench.core.files import existing_file
from optibench.core.types import Array, FilePath

EXAMPLE_PHOTOS = Path(__file__).with_name("photos")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


def find_photos(folder: FilePath) -> list[Path]:
    """Every photo in a folder and below it, by name. Hidden files and other kinds of file are passed over."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder of scenes")
    photos = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    if not photos:
        raise InputError(f"{root}: the folder holds no photos ({', '.join(_SUFFIXES)})")
    return photos


def read_photo(path: FilePath, longest: int | None = None) -> Array:
    """Upright 8-bit RGB, on white where it was transparent, and shrunk to at most `longest` pixels a side."""
    file = existing_file(path)
    try:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: it is damaged, cut short, too large, or no photo ({error})") from error
    if image.mode in ("I", "F"):
        raise InputError(f"{file}: a 32-bit image does not say what white is; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow would clip these to 255 instead of scaling them
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if longest is not None:
        image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    return np.array(image)
