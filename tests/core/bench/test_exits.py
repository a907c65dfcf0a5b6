"""Every way out of a real process, seen from the mirror's library and the shutter's port."""

import signal
import subprocess
import sys

import pytest

import optibench as ob
from benches import viky, write_bench, write_drivers
from optibench.core.errors import DeviceError
from standins.sc10 import Sc10

SCRIPT = """
import os, signal, sys, threading, time
import optibench as ob
from optibench.core.exits import catch_termination

def work(bench):
    bench.set_voltages([150] * 40)
    bench.set_arms([120, 100, 80])
    bench.light(source=True)
    print("working", flush=True)
    sys.stdin.readline()

def grab_for_ever(bench):
    while True:
        bench.grab(2e-3)

"""
WITH = "with ob.Bench.open(sys.argv[1]) as bench:\n work(bench)\n "
BARE = "bench = ob.Bench.open(sys.argv[1])\nwork(bench)\n"
IN_A_THREAD = """
catch_termination()
threading.Thread(target=lambda: [work(ob.Bench.open(sys.argv[1])), time.sleep(99)], daemon=True).start()
time.sleep(99)
"""
BUSY_THREAD = """
def bend(bench):
    work(bench)
    while True:
        bench.set_voltages([180] * 40)
        bench.light(source=True)
        bench.grab(2e-3)

catch_termination()
threading.Thread(target=lambda: bend(ob.Bench.open(sys.argv[1])), daemon=%s).start()
time.sleep(99)
"""
IMPATIENT = """
write = bench.mirror.set_voltages
bench.mirror.set_voltages = lambda volts: [signal.raise_signal(signal.SIGINT), write(volts)]
bench.close()
"""


@pytest.fixture
def shutter(plug):
    return plug(Sc10())


@pytest.fixture
def start(tmp_path, library, shutter):
    """Starts a script on a bench with harvesters' camera, and returns once the mirror is bent and the shutter open."""
    file = write_drivers(tmp_path, mirror=library.table(), camera=viky(), source=shutter.table())
    started = []

    def run(ending):
        script = tmp_path / "overnight.py"
        script.write_text(SCRIPT + ending)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        started.append(process := subprocess.Popen([sys.executable, script, file], **pipes))
        assert process.stdout.readline() == "working\n"
        assert (library.outputs()[-1, [0, 40]].tolist(), shutter.is_open) == ([150, 120], True)
        return process

    yield run
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    ("ending", "sent", "status"),
    [
        pytest.param(WITH + "pass", None, 0, id="normal"),
        pytest.param(WITH + "1 / 0", None, 1, id="exception"),
        pytest.param(WITH + "grab_for_ever(bench)", signal.SIGINT, -signal.SIGINT, id="Ctrl-C"),
        pytest.param(WITH + "grab_for_ever(bench)", signal.SIGTERM, 143, id="SIGTERM"),
        pytest.param(WITH + "time.sleep(99)", signal.SIGHUP, 129, id="closed terminal"),
        pytest.param(BARE, None, 0, id="never closed"),
        pytest.param(BARE + "time.sleep(99)", signal.SIGTERM, 143, id="never closed, SIGTERM"),
        pytest.param(BARE + IMPATIENT, None, -signal.SIGINT, id="Ctrl-C while parking"),
        pytest.param(IN_A_THREAD, signal.SIGTERM, 143, id="opened in a thread"),
        pytest.param(BUSY_THREAD % True, signal.SIGTERM, 143, id="a busy daemon thread"),
        pytest.param(BUSY_THREAD % False, signal.SIGTERM, 143, id="a busy thread"),
    ],
)
def test_every_exit_parks_the_mirror_and_closes_the_shutter(start, library, shutter, ending, sent, status):
    process = start(ending)
    process.stdin.write("\n")
    if sent:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(sent)
    assert process.wait(30) == status
    assert (library.outputs()[-1].tolist(), shutter.is_open) == ([100] * 43, False)
    assert library.calls()[-1] == "TLDFMX_close"


@pytest.mark.parametrize("signals", [("SIGTERM", "SIGHUP"), ("SIGINT", "SIGTERM", "SIGINT")])
def test_signals_that_come_together(start, library, shutter, signals):
    process = start(WITH + "pass")
    for name in signals:
        process.send_signal(getattr(signal, name))
    assert process.wait(30)
    assert (library.outputs()[-1].tolist(), shutter.is_open) == ([100] * 43, False)


def test_an_opening_that_fails_still_makes_safe_what_it_reached(library, shutter, tmp_path):
    shutter.enabled = shutter.is_open = True
    file = write_drivers(tmp_path, mirror=library.table(), camera={"driver": "genicam"}, source=shutter.table())
    with pytest.raises(DeviceError, match="no GenTL producer"):
        ob.Bench.open(file)
    assert (library.outputs()[-1].tolist(), shutter.is_open) == ([100] * 43, False)


def test_a_second_process_is_refused_with_the_holders_name_until_the_holder_dies(start, library, shutter, tmp_path):
    holder = start(WITH + "pass")
    name = rf"is in use by `overnight.py .*` \(process {holder.pid}\b"
    before = library.calls()
    with pytest.raises(DeviceError, match=f"the bench .*bench.toml {name}"):
        ob.Bench.open(tmp_path / "bench.toml")
    assert library.calls() == before
    copy = tmp_path / "copy.toml"
    copy.write_text((tmp_path / "bench.toml").read_text())
    with pytest.raises(DeviceError, match=f"the mirror M00500001 {name}.*the camera 1 {name}.*the port .* {name}"):
        ob.Bench.open(copy)
    assert (library.calls().count("TLDFMX_init"), shutter.is_open) == (1, True)
    holder.kill()
    holder.wait()
    with ob.Bench.open(copy):
        assert (library.outputs()[-1].tolist(), shutter.is_open) == ([100] * 43, False)


def test_handlers_are_put_back_and_a_programs_own_is_left_alone(tmp_path):
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    old = signal.signal(signal.SIGHUP, print)
    before = [signal.getsignal(number) for number in numbers]
    try:
        with ob.Bench.open(write_bench(tmp_path)):
            assert [signal.getsignal(number) == was for number, was in zip(numbers, before, strict=True)] == [1, 0, 1]
        assert [signal.getsignal(number) for number in numbers] == before
    finally:
        signal.signal(signal.SIGHUP, old)


def test_a_forked_child_that_ends_leaves_the_bench_alone(start, library, shutter):
    forking = " or os.wait() and print('child ended', flush=True) or sys.stdin.readline()"
    process = start(WITH + "os.fork() == 0 and sys.exit()" + forking)
    process.stdin.write("\n")
    assert process.stdout.readline() == "child ended\n"
    assert (library.outputs()[-1, 0], shutter.is_open) == (150, True)
