"""Other cameras' pictures and PSFs, as linear light."""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, ImageOps

from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming
from optibench.core.records import Psf
from optibench.core.resampling import decode_srgb
from optibench.core.tables import refuse_unknown
from optibench.core.types import Array, Roi
from optibench.experiments.datasets.folders import opening

WHITE = 65535
_MOST_SATURATED = 4  # pixels of a PSF
_MOST_PSF = 4096
_HELD = 0.995  # of a PSF's light, by the window that is kept


def read_light(file: Path, encoding: str | None) -> Array:
    """Upright linear light as `uint16`: [R, G, B] × rows × columns."""
    light, _ = read_floats(file, encoding)
    if light.max() > 1.001:
        raise InputError(f"{file}: its values reach {light.max():.3g}, and white is 1 in a picture of floats")
    return np.asarray(np.rint(light.clip(0, 1) * WHITE), np.uint16)


def read_psf(file: Path, encoding: str | None) -> Psf:
    """An array is taken as it is, with its axis at `size // 2`. A picture loses its background, and is cut to a
    window about its centroid. Each colour then sums to 1, unless an array's sums read as shares of the light.
    """
    light, _ = read_floats(file, encoding)
    with naming(file):
        centre, reach = np.array(light.shape[1:]) // 2, max(light.shape[1:]) // 2
        if file.suffix.lower() != ".npy":
            if (light == 1).any(0).sum() > _MOST_SATURATED:
                raise InputError("the point saturates, so its picture is not the PSF; take a shorter exposure")
            light, centre, reach = _spot(light)
        if not (light.sum((1, 2)) > 0).all():
            raise InputError("it shows no point of light in one of its colours; a grey picture serves for all three")
        if 2 * reach > _MOST_PSF:
            raise InputError(f"a PSF of {2 * reach} pixels across is past the limit of {_MOST_PSF}; crop it")
    whole, roi = Roi(0, 0, *light.shape[1:]), Roi.around(tuple(centre.tolist()), (2 * reach + 1,) * 2)
    image = np.zeros((3, *roi.shape), np.float32)
    image[:, *roi.overlap(whole).within(roi)] = light[:, *roi.overlap(whole).within(whole)]
    sums = image.sum((1, 2), keepdims=True)
    shares = file.suffix.lower() == ".npy" and ((sums > 0.5) & (sums < 1)).all()
    return Psf(image if shares else image / sums, roi)


def _spot(light: Array) -> tuple[Array, Array, int]:
    """The light above the picture's border, its centroid, and the reach of the square that holds it."""
    border = np.concatenate([light[:, [0, -1]].reshape(3, -1), light[:, :, [0, -1]].reshape(3, -1)], 1)
    light = light - border.mean(1)[:, None, None]
    grey = light.sum(0)
    lit = np.where(grey > 5 * border.sum(0).std() + 1e-4 * grey.max(), grey, 0)
    if not lit.any():
        raise InputError("it shows no point of light above its border's noise")
    places = np.indices(grey.shape)
    centre = ((places * lit).sum((1, 2)) / lit.sum()).round().astype(int)
    within = np.bincount(np.abs(places - centre[:, None, None]).max(0).ravel(), lit.ravel()).cumsum()
    return light, centre, int(1.25 * np.searchsorted(within, _HELD * within[-1])) + 2


def read_floats(file: Path, encoding: str | None) -> tuple[Array, tuple[int, ...]]:
    """Linear light, 3 × rows × columns with white at 1; and the shape that the file has."""
    refuse_unknown([encoding or "srgb"], ("srgb", "linear"), "encoding")
    stored, encoding = _stored(file), encoding or ("linear" if file.suffix.lower() == ".npy" else None)
    shape = stored.shape
    with naming(file):
        if stored.ndim == 3 and stored.shape[0] in (1, 3) and stored.shape[-1] not in (1, 2, 3, 4):
            stored = stored.transpose(1, 2, 0)
        stored = stored[..., None] if stored.ndim == 2 else stored
        if stored.ndim != 3 or stored.shape[-1] > 4 or min(stored.shape[:2]) < 2:
            raise InputError(f"an array of shape {stored.shape} is no grey or colour picture")
        planes = np.broadcast_to(stored[..., : 3 if stored.shape[-1] > 2 else 1], (*stored.shape[:2], 3)).transpose(
            2, 0, 1
        )
        if stored.dtype.kind == "f":
            if not np.isfinite(planes).all():
                raise InputError("it holds NaN or infinite values")
            return np.asarray(decode_srgb(planes.clip(0)) if encoding == "srgb" else planes, np.float32), shape
        if stored.dtype.kind != "u" or stored.dtype.itemsize > 2:
            raise InputError(f"{stored.dtype} does not say what white is; save it with 8 or 16 bits, or as floats")
        if encoding is None and stored.dtype.itemsize > 1:
            raise InputError("16 bits may be linear or gamma-encoded; say which with --encoding linear or srgb")
    levels = np.linspace(0, 1, np.iinfo(stored.dtype).max + 1)
    return np.asarray((levels if encoding == "linear" else decode_srgb(levels)).astype(np.float32)[planes]), shape


def _stored(file: Path) -> Array:
    """Pillow would cut 16-bit colour to 8 bits, so it only turns such a picture upright."""
    suffix = file.suffix.lower()
    if suffix not in (".npy", ".png", ".tif", ".tiff"):
        with opening(file) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    try:
        if suffix == ".npy":
            return np.asarray(np.load(existing_file(file)))
        if suffix == ".png":
            with opening(file) as image:
                turn = image.getexif().get(ExifTags.Base.Orientation, 1)
            return _upright(imagecodecs.png_decode(file.read_bytes()), turn)
        with tifffile.TiffFile(existing_file(file)) as tiff:
            page = tiff.pages.first
            if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
                with opening(file) as image:
                    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
            stored = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else page.asarray()
            return _upright(stored, page.tags.valueof("Orientation", 1))
    except InputError:
        raise
    except (ValueError, RuntimeError, EOFError, IndexError) as error:
        raise InputError(f"{file}: it is damaged, cut short, or no picture ({error})") from error


def _upright(stored: Array, orientation: int) -> Array:
    """By EXIF's numbers: 5 to 8 swap the axes, and each then flips none, one or both."""
    stored = stored.swapaxes(0, 1) if orientation > 4 else stored
    return np.flip(stored, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
