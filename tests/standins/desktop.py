"""A real X server with two monitors, whose pixels can be read."""

import os
import struct
import subprocess

import numpy as np


class Desktop:
    """Monitor 1 is the primary one. The server listens on no network port."""

    def __init__(self, folder, sizes=((800, 600), (1920, 1080))):
        self._folder = folder
        screens = [word for n, (w, h) in enumerate(sizes) for word in ("-screen", str(n), f"{w}x{h}x24")]
        reading, writing = os.pipe()
        options = ["-displayfd", str(writing), "-nolisten", "tcp", "-noreset", "-wr", "-nocursor", "-s", "0"]
        command = ["Xvfb", *options, "-dpi", "144", "-fbdir", folder, *screens]
        self._server = subprocess.Popen(command, pass_fds=[writing], stderr=subprocess.DEVNULL)
        os.close(writing)
        with os.fdopen(reading) as told:
            self.environment = {"DISPLAY": f":{int(told.readline())}", "QT_QPA_PLATFORM": "xcb"}

    def close(self):
        self._server.terminate()
        self._server.wait()

    def pixels(self, monitor=2):
        """RGB, from the server's own memory. The bare desktop is white."""
        dump = np.memmap(self._folder / f"Xvfb_screen{monitor - 1}", mode="r")
        header = struct.unpack_from(">25I", dump)
        width, height, start = header[4], header[5], header[0] + 12 * header[19]
        return np.array(dump[start : start + 4 * width * height].reshape(height, width, 4)[..., 2::-1])
