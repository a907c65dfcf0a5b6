"""The status codes of TLDFM, TLDFMX and VISA. A positive one is a warning, and a negative one an error."""

from optibench.core.errors import DeviceError

NOT_FOUND = 0xBFFF0011

_CABLE = "check the mirror's USB cable and its power"
_COOL = "switch the mirror off and let it cool"
_HELD = "close Thorlabs' software, or whatever else holds the mirror"
_REINSTALL = "install Thorlabs' deformable mirror software again"
_CYCLE = "switch the mirror off and on, and report the code if it comes again"

_KNOWN: dict[int, tuple[str, str]] = {
    0x3FFC0900: ("the electronics are getting hot", ""),
    0x3FFC0901: ("the amplifier is getting hot", ""),
    0x3FFC0903: ("the mirror is getting hot", ""),
    0x3FFC0904: ("an unknown status bit is set", ""),
    0x3FFC0910: ("the mirror has no tilt arms", ""),
    0xBFFC0011: ("the device did not identify as a mirror", _CYCLE),
    0xBFFC0012: ("the reply was invalid", _CABLE),
    0xBFFC0901: ("an unspecified device error", _CYCLE),
    0xBFFC0902: ("the command is unknown to the device", _REINSTALL),
    0xBFFC0903: ("a transfer went in the wrong direction", _CYCLE),
    0xBFFC0904: ("a transfer had the wrong length", _CYCLE),
    0xBFFC0905: ("a value is out of range", ""),
    0xBFFC0906: ("the sample count is wrong", _CYCLE),
    0xBFFC0907: ("the device is already running", _CYCLE),
    0xBFFC0908: ("the access level is too low", ""),
    0xBFFC0909: ("a checksum is wrong", _CYCLE),
    0xBFFC090A: ("the device has no configuration", "ask Thorlabs to service it"),
    0xBFFC090B: ("the device has no hysteresis data", "set mirror.hysteresis_compensation = false"),
    0xBFFC090C: ("the mirror has no external power", "plug in its power supply and switch it on"),
    0xBFFC090D: ("the mirror has no internal power", _CYCLE),
    0xBFFC090E: ("the electronics are too hot", _COOL),
    0xBFFC090F: ("the amplifier is too hot", _COOL),
    0xBFFC0910: ("the mirror is too hot", _COOL),
    0xBFFC0921: ("the target is unknown", ""),
    0xBFFC0922: ("the target is not supported", ""),
    0xBFFC0999: ("parameter 9 is invalid", ""),
    0xBFFC0A00: ("there is no data", ""),
    0xBFFC0A01: ("TLDFMX is not initialised", _REINSTALL),
    0xBFFC0A02: ("the target is not supported", ""),
    0xBFFC0A03: ("an iteration failed", ""),
    0xBFFC0A04: ("an iteration's amplitude is too large", ""),
    0xBFFC0A05: ("the cross amplitude is too large", ""),
    0xBFFC0A06: ("the data are invalid", ""),
    0xBFFC0A07: ("a conversion failed", ""),
    0xBFFC0A08: ("an amplitude is out of range", ""),
    0xBFFF0000: ("a system error", _CYCLE),
    0xBFFF000E: ("the connection is no longer valid", _CABLE),
    0xBFFF000F: ("the mirror is locked", _HELD),
    NOT_FOUND: ("the mirror was not found", _CABLE),
    0xBFFF0015: ("the mirror did not answer in time", _CABLE),
    0xBFFF003A: ("the set-up is invalid", _REINSTALL),
    0xBFFF003C: ("memory ran out", "close other programs"),
    0xBFFF003E: ("a transfer failed", _CABLE),
    0xBFFF0072: ("the mirror is busy", _HELD),
    0xBFFF009E: ("a library is missing", _REINSTALL),
    0xBFFF00A6: ("the connection was lost", _CABLE),
    **{0xBFFC0000 + n: (f"parameter {n} is invalid", "") for n in range(1, 9)},
    **{0xBFFC0B00 + n: ("USB communication failed", _CABLE) for n in range(256)},
}


def meaning(code: int) -> str | None:
    return _KNOWN[code][0] if code in _KNOWN else None


class StatusError(DeviceError):
    """The vendor's library refused a call. `code` is unsigned, as its headers write it."""

    def __init__(self, function: str, code: int, text: str) -> None:
        remedy = _KNOWN.get(code, ("", _CYCLE))[1]
        super().__init__(f"{text} ({function} gave 0x{code:08X})", remedy)
        self.code = code
