"""Stop a recorder before each of its `write` system calls in turn, and see what its run holds then.

strace does the stopping: with SIGKILL, or by failing that call and all later ones as a full disk does. It counts each
process's calls apart, so one strace serves the sweep: child k first wastes all but k calls before the fatal one.
"""

import errno
import json
import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

from optibench.core import geometry
from optibench.core.records import Capture, Footprint, Response
from optibench.core.storage import slots
from optibench.core.storage.conditions import Condition
from optibench.core.storage.recorder import Contents, Recorder
from optibench.core.types import Roi

RESPONSE = Response.plain(1000, 0, 4095)
FAULTS = {"kill": "signal=KILL:when={}", "full disk": "error=ENOSPC:when={}+"}


def contents(frames, shape=(24, 32), planes=1):
    condition = Condition("lens", Roi(0, 0, *shape), planes, frames)
    names = [f"{index}.png" for index in range(frames)]
    return Contents(names, [(8, 8)] * frames, [{}] * frames, [condition], RESPONSE, True, {"through": "bench"})


def capture(raw):
    return Capture(raw, Roi(0, 0, *raw.shape[1:]), Footprint(geometry.similarity(1, (0, 0)), 8, 8), RESPONSE, 0, 0.0)


def frame(index):
    return np.random.default_rng(index).integers(1, 4096, (1, 24, 32), np.uint16)


def record(path, frames, acknowledge=lambda index: None):
    """Begin the run, or continue it."""
    with Recorder.open(path) if path.exists() else Recorder.create(path, contents(frames), ()) as run:
        for index in np.flatnonzero(~run.done(0)[:, 0]).tolist():
            run.commit([run.entry(0, index, 0, capture(frame(index)))])
            acknowledge(index)
        run.log("complete")


def held(path):
    """The captures that plain h5py finds. Each must be whole."""
    if not path.exists():
        return []
    with h5py.File(path) as file:
        captures = file["conditions/000000/captures"]
        found, each = np.flatnonzero(captures["done"]).tolist(), captures["frames"].attrs["per_block"]
        blocks = {number: captures[f"frames/{number:06d}"][()] for number in {index // each for index in found}}
        assert all(np.array_equal(blocks[index // each][index % each], frame(index)) for index in found)
        assert captures["records"]["scene"][found].tolist() == found
    return found


def sweep(fault, folder, frames, per_file):
    """How many writes were tried, and at how many of them something was lost, or the run could not be continued."""
    fatal = 4 * frames + 400
    tracer = [
        "strace",
        "-f",
        "-qq",
        "-o",
        os.devnull,
        "-e",
        "trace=write",
        "-e",
        f"inject=write:{FAULTS[fault].format(fatal)}",
    ]
    arguments = [sys.executable, "-B", __file__, folder, frames, per_file, fatal]
    return json.loads(subprocess.check_output([*tracer, *map(str, arguments)]))


def _child(work, wasted=0):
    """Its exit status: 0, 1 for a full disk, 2 for any other error, or minus the signal."""
    if not (child := os.fork()):
        status = 2
        try:
            null = os.open(os.devnull, os.O_WRONLY)
            for _ in range(wasted):
                os.write(null, b"")
            work()
            status = 0
        except OSError as error:
            status = 1 if error.errno == errno.ENOSPC else 2
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _main(folder, frames, per_file, fatal):
    slots.FILE_BYTES = per_file * frame(0).nbytes
    acknowledged, failures, path = np.frombuffer(mmap.mmap(-1, frames), np.uint8), [], Path(folder, "sweep", "run.h5")

    def continues():
        assert set(np.flatnonzero(acknowledged).tolist()) <= set(held(path))
        record(path, frames)
        assert held(path) == list(range(frames))
        assert not list(path.parent.rglob(".*"))

    for allowed in range(fatal):
        shutil.rmtree(path.parent, ignore_errors=True)
        acknowledged[:] = 0
        status = _child(lambda: record(path, frames, lambda index: acknowledged.put(index, 1)), fatal - 1 - allowed)
        if status not in (0, 1, -9) or _child(continues):
            failures.append(allowed)
        if status == 0:
            return {"writes": allowed, "failures": failures, "files": len(list(path.parent.rglob("*.h5")))}
    raise RuntimeError("the recorder writes more often than the sweep reaches")


if __name__ == "__main__":
    print(json.dumps(_main(sys.argv[1], *map(int, sys.argv[2:]))))
