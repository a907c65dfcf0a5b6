"""Jobs for the lab window's worker, which meddle with its bench or look at the simulator's truth."""

import hashlib
import time
from dataclasses import replace
from functools import cache

from optibench.drivers.testing.faults import Faults
from optibench.workflows.scoring import true_wavefront

_faults_of = cache(Faults)


def faults(session):
    return _faults_of(session.bench)


def unplug(session, kind):
    faults(session).unplug(kind)


def plug(session, kind):
    faults(session).plug(kind)


def drop_frames(session, after, times):
    faults(session).fail("camera", "grab", after=after, times=times)


def slow_down(session, seconds):
    """Each picture takes so much real time to show."""
    faults(session).alter("screen", "show", lambda result: time.sleep(seconds))


def bump(session, by):
    world = session.bench.mirror.world
    world.truth = replace(world.truth, offset=world.truth.offset + by)


def count_writes(session):
    if not hasattr(session, "writes"):
        session.writes = faults(session).watch("mirror", "set_voltages")
    return len(session.writes)


def is_safe(session):
    world = session.bench.mirror.world
    return set(session.bench.volts) == {100} and not world.source_on and world.picture.latest is None


def wavefront(session):
    return true_wavefront(session.bench)


class _Lingering:
    def __del__(self):
        time.sleep(600)


def wait_in_a_finaliser(session):
    session.tell("waiting")
    _Lingering()
    time.sleep(600)


def wait_in_a_library(session):
    """For some seconds, in which no signal is handled."""
    session.tell("waiting")
    hashlib.pbkdf2_hmac("sha256", b"", b"", 20_000_000)


def crash(session):
    raise ZeroDivisionError("a fault of our own")
