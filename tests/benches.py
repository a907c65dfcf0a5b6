"""Simulated benches and outside data, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import tomllib
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from optibench.core.bench.registry import find_driver, parse_options
from optibench.core.devices import Clock, DriverContext
from optibench.core.settings import EXAMPLE_BENCH, BenchSettings

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = Path(os.environ.get("OPTIBENCH_DATA", ROOT.parent / "shared" / "data"))
DLIB_MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")  # importing it would fail


def write_bench(folder, seed=0, colour="mono", edits=()):
    """The example `bench.toml` in a folder, after replacing each (old, new) text in it."""
    text = EXAMPLE_BENCH.read_text(encoding="utf-8")
    for old, new in [("seed = 0", f"seed = {seed}"), ('colour = "mono"', f'colour = "{colour}"'), *edits]:
        assert old in text, old
        text = text.replace(old, new, 1)
    file = folder / "bench.toml"
    file.write_text(text, encoding="utf-8")
    return file


def write_drivers(folder, **tables):
    """The example `bench.toml`, with more keys in some of its tables. A table of None is left out."""
    settings = tomllib.loads(EXAMPLE_BENCH.read_text(encoding="utf-8"))
    for name, keys in tables.items():
        settings[name] = keys and settings[name] | keys
    file = folder / "bench.toml"
    file.write_text("".join(f"{k} = {_toml(v)}\n" for k, v in settings.items() if v is not None), encoding="utf-8")
    return file


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items() if item is not None) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@contextmanager
def connected(kind, table, folder):
    """One driver alone, connected, in real time."""
    settings = BenchSettings.load(write_drivers(folder, **{kind: table}))
    driver = find_driver(kind, table["driver"])
    device = driver(parse_options(driver, kind, settings.table(kind)), DriverContext(settings, Clock()))
    with closing(device):
        device.connect()
        yield device


def viky():
    """The table of a camera from the simulated producer that the genicam wheel ships. It uses no network."""
    producer = Path(find_spec("genicam").origin).with_name("viky.cti")
    return {"driver": "genicam", "producer": str(producer), "serial": 1, "fixed_exposure": "2ms"}


def torchrun(*arguments, cwd=None):
    """Two processes on the CPU, which meet on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *place, *map(str, arguments)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout
