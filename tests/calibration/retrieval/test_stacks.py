"""Stacks as cameras' programs, ImageJ, tifffile, h5py and NumPy save them."""

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from optibench.calibration.retrieval import read_stack
from optibench.core.errors import InputError

STACK = np.random.default_rng(0).integers(0, 4096, (5, 20, 24), np.uint16)
TWO = np.stack([STACK + 1, STACK], axis=1)


def pages(file, stack=STACK):
    first, *rest = map(Image.fromarray, stack)
    first.save(file, save_all=True, append_images=rest)


def appended(file):
    for plane in STACK:
        tifffile.imwrite(file, plane, append=True)


def series(file):
    tifffile.imwrite(file, STACK[:2, :16])
    tifffile.imwrite(file, STACK, append=True)


def hdf5(file, axes=None, **datasets):
    with h5py.File(file, "w") as archive:
        for name, array in datasets.items():
            archive[f"scan/{name}"] = array
            if axes:
                archive[f"scan/{name}"].attrs["axes"] = axes


def tiff(array, axes, **options):
    return lambda file: tifffile.imwrite(file, array, metadata={"axes": axes}, **options)


READABLE = {
    "pages.tif": (pages, {}),
    "plain.TIFF": (lambda file: tifffile.imwrite(file, STACK, compression="lzw", byteorder=">"), {}),
    "appended.tif": (appended, {}),
    "imagej.tif": (tiff(STACK, "ZYX", imagej=True), {}),
    "imagej-one-directory.tif": (tiff(STACK, "ZYX", imagej=True, truncate=True), {}),
    "imagej-time.tif": (tiff(STACK, "TYX", imagej=True), {}),
    "channels.tif": (tiff(TWO, "ZCYX", imagej=True), {"axes": "z,1,y,x"}),
    "stack.ome.tif": (tiff(STACK, "ZYX"), {}),
    "series.tif": (series, {"key": "1"}),
    "one.h5": (lambda file: hdf5(file, frames=STACK, z=np.arange(5)), {}),
    "two.h5": (lambda file: hdf5(file, frames=STACK, dark=STACK[0]), {"key": "/scan/frames"}),
    "labelled.nxs": (lambda file: hdf5(file, "x, y, z", frames=STACK.T), {}),
    "plain.npy": (lambda file: np.save(file, STACK[None, :, None].astype(">f4")), {}),
    "last.npy": (lambda file: np.save(file, STACK.transpose(1, 2, 0)), {"axes": "YXZ"}),
}


@pytest.mark.parametrize("name", READABLE)
def test_every_layout_gives_the_same_stack(name, tmp_path):
    write, options = READABLE[name]
    write(tmp_path / name)
    assert np.array_equal(read_stack(tmp_path / name, **options), STACK)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_three_planes_that_tifffile_stored_as_colours(tmp_path):
    tifffile.imwrite(tmp_path / "three.tif", STACK[:3])
    assert np.array_equal(read_stack(tmp_path / "three.tif"), STACK[:3])


REFUSED = {
    "channels.tif": (tiff(TWO, "ZCYX", imagej=True), {}, "axes ZCYX.*--axes"),
    "colour.tif": (lambda file: Image.new("RGB", (32, 32)).save(file), {}, "--axes"),
    "series.tif": (series, {}, "series with --key; there are 0, 1"),
    "two.h5": (lambda file: hdf5(file, frames=STACK, dark=STACK[0]), {}, "scan/dark, scan/frames"),
    "wrong-key.h5": (lambda file: hdf5(file, frames=STACK), {"key": "data"}, "there are scan/frames"),
    "none.h5": (lambda file: hdf5(file, z=np.arange(5)), {}, "no images"),
    "last.npy": (lambda file: np.save(file, STACK.transpose(1, 2, 0)), {}, "--axes"),
    "cube.npy": (lambda file: np.save(file, np.zeros((16, 16, 16))), {}, "--axes"),
    "four.npy": (lambda file: np.save(file, TWO), {}, "--axes"),
    "short-axes.npy": (lambda file: np.save(file, TWO), {"axes": "zyx"}, "does not describe"),
    "entry.npy": (lambda file: np.save(file, TWO), {"axes": "z,2,y,x"}, "count from 0"),
    "many.npy": (lambda file: np.save(file, np.zeros((300, 16, 16), np.uint8)), {}, "256 planes"),
    "pickle.npy": (lambda file: np.save(file, np.array([{}])), {}, "no plain .npy"),
    "text.tif": (lambda file: file.write_text("no image"), {}, "damaged"),
    "stack.png": (lambda file: file.write_text("no image"), {}, "TIFF, HDF5 or .npy"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_unclear_file_is_refused(name, tmp_path):
    write, options, message = REFUSED[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_stack(tmp_path / name, **options)


@pytest.mark.parametrize(
    "name", ["pages.tif", "appended.tif", "imagej.tif", "imagej-one-directory.tif", "one.h5", "plain.npy"]
)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.8])
def test_a_file_that_is_cut_short_never_gives_fewer_planes(name, share, tmp_path):
    file = tmp_path / name
    READABLE[name][0](file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        read_stack(file)
