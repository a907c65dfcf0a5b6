import numpy as np
import pytest
from harvesters.util.pfnc import Dictionary

from optibench.core.errors import DeviceError
from optibench.drivers.genicam.formats import PixelFormat, best_format
from standins.camera import pack

NAMES = [f"Mono{depth}" for depth in "8 10 12 14 16 10p 12p 14p 10Packed 12Packed".split()]  # noqa: SIM905


def decode(name, data, shape, padding=0):
    return PixelFormat.named(name).decode(np.frombuffer(data, np.uint8), shape, padding)


@pytest.mark.parametrize("padding", [0, 1, 8])
@pytest.mark.parametrize("shape", [(48, 64), (5, 66), (3, 7), (1, 1)])
@pytest.mark.parametrize("name", NAMES)
def test_each_format_is_exact_at_any_width_and_padding(name, shape, padding):
    pixels = np.random.default_rng(0).integers(0, 2 ** PixelFormat.named(name).bits, shape, np.uint16)
    data = pack(pixels, name, padding)
    found = decode(name, data, shape, padding)
    assert found.dtype == np.uint16
    assert np.array_equal(found, pixels)
    assert not np.shares_memory(found, np.frombuffer(data, np.uint8))
    with pytest.raises(DeviceError, match="too few"):
        decode(name, data[: -padding - 1], shape, padding)


@pytest.mark.parametrize("name", ["Mono10p", "Mono12p", "Mono10Packed", "Mono12Packed"])
def test_the_layouts_are_those_of_harvesters(name):
    data = np.random.default_rng(1).integers(0, 256, PixelFormat.named(name).size(400), np.uint8)
    assert np.array_equal(decode(name, data, (20, 20)).ravel(), Dictionary.get_proxy(symbolic=name).expand(data))


def test_the_two_12_bit_packings_differ():
    assert decode("Mono12p", b"\x21\x43\x65", (1, 2)).tolist() == [[0x321, 0x654]]
    assert decode("Mono12Packed", b"\x21\x43\x65", (1, 2)).tolist() == [[0x213, 0x654]]


@pytest.mark.parametrize(
    ("offered", "best"),
    [
        ("Mono8 Mono16 Mono12p Mono10", "Mono12p"),
        ("Mono8 Mono12p Mono12", "Mono12"),
        ("Mono8 Mono16", "Mono16"),
        ("RGB8 Mono12 BayerGB8", "BayerGB8"),
    ],
)
def test_the_default_is_the_deepest_raw_format(offered, best):
    assert best_format(offered.split()).name == best


def test_names():
    assert [PixelFormat.named(f"Bayer{pair}12p").bayer for pair in ("RG", "GB")] == ["RGGB", "GBRG"]
    assert best_format(["RGB8", "Mono8s", "Mono4p", "Mono32", "Mono16p", "YCbCr422_8"]) is None
