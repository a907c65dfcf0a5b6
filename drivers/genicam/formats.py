"""Raw pixel formats, and decoding them. harvesters' own decoder keeps line padding and cuts some formats short."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from optibench.core.errors import DeviceError
from optibench.core.types import Array, Shape

_BAYER = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}
_DEPTHS = {"": (8, 10, 12, 14, 16), "p": (10, 12, 14), "Packed": (10, 12)}


class PixelFormat(NamedTuple):
    """`packing` is "" for whole bytes, "p" for a stream of bits, or "Packed" for two pixels in three bytes."""

    name: str
    bits: int
    packing: str
    bayer: str | None

    @classmethod
    def named(cls, name: str) -> "PixelFormat | None":
        """None unless it is raw: mono or Bayer, of 8 to 16 bits."""
        match = re.fullmatch(r"(?:Mono|Bayer(RG|GR|GB|BG))(\d+)(p|Packed|)", name)
        if match is None or int(match[2]) not in _DEPTHS[match[3]]:
            return None
        return cls(name, int(match[2]), match[3], _BAYER.get(match[1]))

    def size(self, pixels: int) -> int:
        """The bytes that hold so many pixels."""
        stored = {"p": self.bits, "Packed": 12, "": 8 if self.bits == 8 else 16}[self.packing]
        return -(-pixels * stored // 8)

    def decode(self, data: Array, shape: Shape, padding: int = 0) -> Array:
        """New `uint16` pixels from bytes. A line that is followed by `padding` bytes starts on a byte of its own."""
        rows, columns = shape if padding else (1, shape[0] * shape[1])
        line = self.size(columns)
        if len(data) < rows * (line + padding) - padding:
            raise DeviceError(f"{len(data)} bytes are too few for {shape[0]} × {shape[1]} pixels of {self.name}")
        lines = np.ndarray((rows, line), np.uint8, data, strides=(line + padding, 1))
        if not self.packing:
            return lines.view(np.uint8 if self.bits == 8 else "<u2").astype(np.uint16).reshape(shape)
        fours = -(-columns // 4)
        whole = np.empty(rows * self.size(4 * fours) + 4, np.uint8)  # whole groups, and room to read words
        whole[:-4].reshape(rows, -1)[:, :line] = lines
        return self._unpack(whole, rows * fours).reshape(rows, -1)[:, :columns].reshape(shape)

    def _unpack(self, data: Array, fours: int) -> Array:
        """Each pair of pixels is read as one 32-bit word, and spread in place over that word's two halves."""
        bits, four = self.bits, self.size(4)
        words = np.empty(2 * fours, "<u4")
        if four % 2:  # every other pair starts in the middle of a byte
            words[::2] = np.ndarray(fours, "<u4", data, 0, (four,))
            words[1::2] = np.ndarray(fours, "<u4", data, four // 2, (four,)) >> 4
        else:
            words[:] = np.ndarray(2 * fours, "<u4", data, 0, (four // 2,))
        if self.packing == "p":
            second = words << (16 - bits)
            second &= ((1 << bits) - 1) << 16
            words &= (1 << bits) - 1
            words |= second
        else:  # the outer bytes hold the high 8 bits of each pixel, and the middle one's halves the rest
            low = (1 << (bits - 8)) - 1
            words = (words & 0xFF00FF) << (bits - 8) | (words >> 8) & low | (words << 4) & (low << 16)
        return words.view("<u2")


def best_format(offered: Iterable[str]) -> PixelFormat | None:
    """The deepest raw format. A colour camera's mono formats are processed, and 16 bits mostly hold only 12."""
    raw = [found for name in offered if (found := PixelFormat.named(name))]
    return max(raw, key=lambda f: (f.bayer is not None, 9 if f.bits == 16 else f.bits, not f.packing), default=None)
