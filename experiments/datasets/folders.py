"""Photos in a folder, as people have them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from optibench.core.errors import InputError
from optibench.core.files import existing_file
from optibench.core.types import Array, FilePath

EXAMPLE_PHOTOS = Path(__file__).with_name("photos")
_log = logging.getLogger(__name__)
_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".avif", ".gif", ".ppm", ".pgm")
_UNREAD = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")


def find_photos(folder: FilePath, suffixes: tuple[str, ...] = ()) -> list[Path]:
    """Every photo in a folder and below it, by name. Hidden files and other kinds of file are passed over."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder of scenes")
    files = sorted(
        (path for path in root.rglob("*") if not any(part.startswith(".") for part in path.relative_to(root).parts)),
        key=lambda path: path.parts,  # Windows would sort without case
    )
    photos = [path for path in files if path.suffix.lower() in _SUFFIXES + suffixes and path.is_file()]
    converted = {path.with_suffix("") for path in photos}
    if unread := [path for path in files if path.suffix.lower() in _UNREAD and path.with_suffix("") not in converted]:
        _log.warning("%d photos such as %s are left out; convert them to JPEG, PNG or TIFF", len(unread), unread[0])
    if not photos:
        raise InputError(f"{root}: the folder holds no photos ({', '.join(_SUFFIXES)})")
    return photos


@contextmanager
def opening(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(existing_file(file)) as stored:
            yield stored
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: it is damaged, cut short, too large, or no photo ({error})") from error


def read_photo(path: FilePath, longest: int | None = None, *, upright: bool = True) -> Array:
    """Upright 8-bit sRGB, on white where it was transparent, and shrunk to at most `longest` pixels a side."""
    with opening(Path(path)) as stored:
        if longest is not None:
            stored.draft(None, (2 * longest, 2 * longest))  # a large JPEG is decoded at a fraction of its size
        image, profile = ImageOps.exif_transpose(stored) if upright else stored.copy(), stored.info.get("icc_profile")
    if image.mode in ("I", "F"):
        raise InputError(f"{path}: a 32-bit image does not say what white is; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow would clip these to 255 instead of scaling them
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image if image.mode == "CMYK" else image.convert("RGB")
    if longest is not None:
        image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    if profile:
        with suppress(
            ImageCms.PyCMSError, OSError
        ):  # a profile that does not suit its photo is passed over, as viewers do
            image = ImageCms.applyTransform(image, _to_srgb(profile, image.mode)) or image
    return np.array(image.convert("RGB"))


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(BytesIO(profile), srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
