"""A stand-in camera's features: their GenApi XML, and the registers behind it."""

import struct
from dataclasses import dataclass

_SLOT = 0x20  # a value, and its maximum


@dataclass
class Feature:
    """`value` is a bool, int, float or a key of `entries`; None makes a command. `high` may be a function."""

    value: object = None
    low: float = 0
    high: object = 2**31
    step: float = 0
    entries: dict | None = None
    unit: str = ""
    locked: bool = False  # while streaming
    writable: bool = True

    def pack(self, value):
        value = self.entries[value] if self.entries else value
        return struct.pack("<d", value) if isinstance(self.value, float) else struct.pack("<q", int(value or 0))

    def unpack(self, data):
        (number,) = struct.unpack("<d" if isinstance(self.value, float) else "<q", data)
        if self.entries:
            return next(name for name, value in self.entries.items() if value == number)
        return bool(number) if isinstance(self.value, bool) else number


def choice(value, *others, **more):
    return Feature(value, entries={name: number for number, name in enumerate((value, *others))}, **more)


def description(body=""):
    return (
        '<?xml version="1.0" encoding="utf-8"?><RegisterDescription ModelName="StandIn" VendorName="optibench" '
        'StandardNameSpace="None" SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" '
        'MajorVersion="1" MinorVersion="0" SubMinorVersion="0" ProductGuid="00000000-0000-0000-0000-000000000001" '
        'VersionGuid="00000000-0000-0000-0000-000000000002" xmlns="http://www.genicam.org/GenApi/Version_1_1">'
        f'<Category Name="Root"/>{body}<Port Name="Device"/></RegisterDescription>'
    ).encode()


def describe(features):
    return description("".join(_node(name, f, _SLOT * index) for index, (name, f) in enumerate(features.items())))


def locate(features, address):
    """The feature at an address, and whether that is its maximum."""
    return list(features)[address // _SLOT], bool(address % _SLOT)


def _register(name, feature, address, access):
    kind = "FloatReg" if isinstance(feature.value, float) else "IntReg"
    sign = "<Sign>Signed</Sign>" * (kind == "IntReg")
    return (
        f'<{kind} Name="{name}"><Address>{address}</Address><Length>8</Length><AccessMode>{access}</AccessMode>'
        f"<pPort>Device</pPort><Cachable>NoCache</Cachable>{sign}<Endianess>LittleEndian</Endianess></{kind}>"
    )


def _node(name, feature, address):
    registers = _register(f"{name}Reg", feature, address, "RW" if feature.writable else "RO")
    head, value = "<pIsLocked>TLParamsLocked</pIsLocked>" * feature.locked, f"<pValue>{name}Reg</pValue>"
    if feature.value is None:
        kind, body = "Command", f"{value}<CommandValue>1</CommandValue>"
    elif feature.entries:
        entries = (f'<EnumEntry Name="{key}"><Value>{n}</Value></EnumEntry>' for key, n in feature.entries.items())
        kind, body = "Enumeration", "".join(entries) + value
    elif isinstance(feature.value, bool):
        kind, body = "Boolean", value
    else:
        kind = "Float" if isinstance(feature.value, float) else "Integer"
        body = f"{value}<Min>{feature.low}</Min><pMax>{name}MaxReg</pMax>"
        body += f"<Inc>{feature.step}</Inc>" * bool(feature.step) + f"<Unit>{feature.unit}</Unit>" * bool(feature.unit)
        registers += _register(f"{name}MaxReg", feature, address + 8, "RO")
    return f'<{kind} Name="{name}">{head}{body}</{kind}>{registers}'
