"""A device at the far end of a pseudo-terminal, which a driver opens as it would a serial port."""

import os
import select
import threading
import time
import tty


class SerialDevice:
    """Subclasses give `hear(data)` and may give `tick()`. Replies go out in two pieces, as real ones can."""

    def __init__(self):
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        self.port, self.silent = os.ttyname(self._far), False
        self._running, self._crash = True, None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._running:
            self._running = False
            self._thread.join()
            os.close(self._near)
            os.close(self._far)

    def close(self):
        self.unplug()
        if self._crash:
            raise self._crash

    def tick(self):
        pass

    def say(self, data):
        if not self.silent:
            os.write(self._near, data[:-1] if len(data) < 12 else data[:11])
            time.sleep(0.002)
            os.write(self._near, data[-1:] if len(data) < 12 else data[11:])

    def _serve(self):
        try:
            while self._running:
                ready, _, _ = select.select([self._near], [], [], 0.005)
                self.tick()
                if ready:
                    self.hear(os.read(self._near, 4096))
        except Exception as error:
            self._crash = error
