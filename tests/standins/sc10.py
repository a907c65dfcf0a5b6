"""A byte-level emulator of the SC10 shutter controller."""

import time

from standins.serial_line import SerialDevice


class Sc10(SerialDevice):
    """`commands` holds all that it heard. It obeys those in `unanswered` once without a reply."""

    def __init__(self, moved=lambda is_open: None):
        self.enabled = self.is_open = self.interlock = self.jammed = False
        self.mode, self.name = 1, "THORLABS SC10 VERSION 1.07"
        self.commands, self.unanswered, self.pending = [], set(), b""
        self._moved, self._due = moved, 0.0
        super().__init__()

    def table(self):
        return {"driver": "sc10", "port": self.port}

    def tick(self):
        if self.is_open != self.enabled and not self.jammed and time.perf_counter() >= self._due:
            self._moved(self.enabled)
            self.is_open = self.enabled

    def hear(self, data):
        *lines, self.pending = (self.pending + data).split(b"\r")
        for command in (line.decode("latin-1") for line in lines):
            self.commands.append(command)
            value = self._obey(command)
            if command in self.unanswered:
                self.unanswered.remove(command)
            else:
                self.say(f"{command}\r{'' if value is None else f'{value}{chr(13)}'}> ".encode("latin-1"))

    def _obey(self, command):
        if command == "ens":
            self.enabled, self._due = not (self.enabled or self.interlock), time.perf_counter() + 0.02
            return None
        if command.startswith("mode="):
            if command[5:] not in "1 2 3 4 5".split():  # noqa: SIM905
                return "CMD_ARG_INVALID"
            self.mode = int(command[5:])
            return None
        flags = {"ens?": self.enabled, "closed?": not self.is_open, "interlock?": self.interlock}
        answers = {query: int(flag) for query, flag in flags.items()} | {"id?": self.name, "mode?": self.mode}
        return answers.get(command, "CMD_NOT_DEFINED")
