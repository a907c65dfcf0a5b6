"""Compiling the stand-ins' C, once for each process."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def folder():
    made = Path(tempfile.mkdtemp(prefix="optibench-standins-"))
    atexit.register(shutil.rmtree, made, ignore_errors=True)
    return made


def compile_library(name, source, *more):
    out = folder() / name
    flags = ["-shared", "-fPIC", "-O1", "-Wall", "-Werror", f"-Wl,-soname,{name}"]
    subprocess.run(["cc", *flags, "-o", out, source, *more], check=True)
    return out
