import os
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import write_sweep
from optibench import Run
from optibench.core.errors import InputError, OptibenchError
from optibench.core.storage import slots
from optibench.core.storage.recorder import Recorder
from write_sweep import capture, contents, frame, held, record


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Of a run that changes its file after every four frames."""
    monkeypatch.setattr(slots, "FILE_BYTES", 4 * frame(0).nbytes)
    return tmp_path / "my run.h5"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("fault", write_sweep.FAULTS)
def test_nothing_acknowledged_is_lost_at_any_write(tmp_path, fault):
    found = write_sweep.sweep(fault, tmp_path, frames=6, per_file=4)
    assert (found["failures"], found["files"], found["writes"] > 18) == ([], 2, True)


def test_a_power_cut_finds_no_flag_before_its_data_nor_an_acknowledgement_before_its_flag(path, monkeypatch):
    unsynced, flags, put = set(), [], slots._put

    def write(file, offset, content):
        if content.nbytes == 1:
            flags.append(set(unsynced))
        unsynced.add(file.fileno())
        put(file, offset, content)

    monkeypatch.setattr(slots, "_put", write)
    monkeypatch.setattr(os, "fdatasync", unsynced.discard, raising=False)
    record(path, 10, lambda index: flags.append(set(unsynced)))
    assert flags == [set()] * 21


def test_a_reader_follows_a_growing_run(path):
    with Recorder.create(path, contents(10), ()) as run, Run.open(path) as reader:
        for index in (7, 0, 1):
            with pytest.raises(IndexError):
                reader.capture(0, index)
            run.commit([run.entry(0, index, 0, capture(frame(index)))])
            assert np.array_equal(reader.capture(0, index).raw, frame(index))
        assert held(path) == [0, 1, 7]
        assert [reader.summary()[key] for key in ("captures", "complete", "state")] == [3, False, "unended"]
        with pytest.raises(OptibenchError, match="is in use by"):
            Recorder.open(path)


def test_a_run_is_never_overwritten_nor_mixed_with_another(path):
    record(path, 10)
    with pytest.raises(InputError, match="never overwritten"):
        Recorder.create(path, contents(10), ())
    moved = path.rename(path.with_name("moved.h5"))
    with pytest.raises(InputError, match=r"\.frames: already exists"):
        Recorder.create(path, contents(10), ())
    assert held(moved) == list(range(10))
    shutil.rmtree(slots.parts_folder(path))
    with Run.open(moved) as run:
        with pytest.raises(InputError, match="are missing; keep that folder"):
            run.summary()
        record(path, 10)
        with pytest.raises(InputError, match="belong to another run"):
            run.capture(0, 9)


def test_a_finished_run_takes_the_space_of_its_data(tmp_path, monkeypatch):
    raw = np.ones((1, 500, 500), np.uint16)
    monkeypatch.setattr(slots, "FILE_BYTES", 25 * raw.nbytes)
    with Recorder.create(tmp_path / "run.h5", contents(60, (500, 500)), ()) as run:
        run.commit(run.entry(0, index, 0, capture(raw)) for index in range(60))
        assert run.summary()["bytes"] == pytest.approx(60 * raw.nbytes, rel=0.02)


def test_limits_are_refused_before_anything_is_written(path):
    huge = contents(1)
    for condition, cause in (
        ({"repeats": 2_000_000}, "past the limit"),
        ({"repeats": 10**6, "frames": 10**6}, "are free"),
    ):
        with pytest.raises(InputError, match=cause):
            Recorder.create(path, replace(huge, conditions=[replace(huge.conditions[0], **condition)]), ())
    assert not list(path.parent.iterdir())


def test_a_full_log_keeps_the_last_line(path):
    with Recorder.create(path, contents(1), ()) as run:
        for number in range(410):
            run.log("retry", str(number))
        run.log("failed", "é" * 400)
        assert (run.events()[0].text, run.summary()["reason"]) == ("0", "é" * 160)


def test_a_repacked_run_is_read_and_not_written(tmp_path):
    path = tmp_path / "run.h5"
    record(path, 2)
    with h5py.File(path, "r+") as file:
        blocks = file["conditions/000000/captures/frames"]
        blocks.create_dataset("000000", data=blocks.pop("000000")[()], compression="gzip")
    with Recorder.open(path) as run:
        assert np.array_equal(run.capture(0, 1).raw, frame(1))
        with pytest.raises(InputError, match="repacked"):
            run.commit([run.entry(0, 0, 0, capture(frame(0)))])
