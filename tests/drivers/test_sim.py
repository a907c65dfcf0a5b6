import numpy as np
import pytest

import optibench as ob
from benches import write_bench
from optibench.core import zernike
from optibench.core.settings import BenchSettings
from optibench.core.types import Roi
from optibench.drivers.sim.piezo import BoucWen
from optibench.drivers.sim.truth import Truth
from optibench.workflows.scoring import true_wavefront

MIDDLE = Roi.around((1024, 1224), (256, 256))


def centroid(bench):
    light = np.maximum(bench.grab(1e-3, MIDDLE).pixels - 45.0, 0)
    return np.array([light.sum(1), light.sum(0)]) @ np.arange(256) / light.sum()


def test_what_is_hidden_covers_its_range(tmp_path):
    truths = [Truth.draw(BenchSettings.load(write_bench(tmp_path, seed)), 12.5e-3) for seed in range(30)]
    gains, plates = np.array([truth.gain for truth in truths]), [truth.plate for truth in truths]
    assert 0.5 <= np.abs(gains).min() < 0.7
    assert 1.7 < np.abs(gains).max() <= 2
    assert {*np.sign(gains)} == {-1, 1}
    assert {plate.placement.flip for plate in plates} == {False, True}
    assert len({int(plate.placement.rotation // (np.pi / 2)) for plate in plates}) == 4
    assert {round(truth.f_number, 6) for truth in truths} == {9.7, 10.3}
    assert {np.sign(np.linalg.det(truth.monitor.homography)) for truth in truths} == {-1, 1}
    faulty = [truth.plate.gains[truth.faulty] / truth.gain for truth in truths]
    assert min(faulty) == 0 < 0.4 < max(faulty) < 0.55
    assert 0.9 * np.tan(np.radians(5)) ** 2 < max(abs(truth.pupil.squeeze) for truth in truths) < 0.0077
    for truth in truths:
        assert np.linalg.norm(truth.static[zernike.SHAPE]) == pytest.approx(300e-9)
        assert 0.1 < truth.hysteresis.loop < 0.2
    assert np.std([np.delete(truth.plate.gains, truth.faulty) / truth.gain for truth in truths]) == pytest.approx(
        0.08, rel=0.1
    )


def test_bouc_wen_in_closed_form_is_its_differential_equation():
    law, state, lag, before = BoucWen(np.full(1, 0.4), 2.0, 0.4), 0.0, 0.0, 0.0
    for command in (1.0, -1.0, 0.0, -0.05, 0.7):
        for step in np.full(20_000, (command - before) / 20_000):
            lag += 0.4 * step - 2.0 * abs(step) * lag - 0.4 * step * abs(lag)
        state, before = law.advance(state, np.array([command])), command
        assert state[0, 1] == pytest.approx(lag, abs=1e-4)
        if command == 0:
            assert 0.12 < -law.output(state)[0] < 0.18  # the loop's half-width over half the stroke


def test_a_step_creeps_by_the_same_share_in_each_decade(tmp_path):
    with ob.Bench.open(write_bench(tmp_path)) as bench:
        rest = true_wavefront(bench).terms[2, 0]
        bench.set_voltages(np.full(40, 200))
        steps = []
        for seconds in (1, 9, 90):
            bench.clock.sleep(seconds)
            steps.append(true_wavefront(bench).terms[2, 0] - rest)
    first, second = np.diff(steps) / steps[0]
    assert 0.009 < first < 0.02
    assert second == pytest.approx(first, rel=0.15)


def test_a_seed_repeats_its_frames(tmp_path):
    frames = []
    for seed in (3, 3, 4):
        with ob.Bench.open(write_bench(tmp_path, seed)) as bench:
            bench.light(source=True)
            frames.append(bench.grab(0.02, MIDDLE).pixels)
    assert np.array_equal(frames[0], frames[1])
    assert not np.array_equal(frames[0], frames[2])
    assert (frames[0].dtype, frames[0].max()) == (np.uint16, 4095)


def test_a_poke_moves_the_spot_and_leaves_a_memory_that_relaxing_erases(tmp_path):
    with ob.Bench.open(write_bench(tmp_path, seed=4)) as bench:  # its gain is near 1
        bench.light(source=True)
        bench.relax()
        relaxed, start = true_wavefront(bench), centroid(bench)
        bench.set_voltages(100 + 100 * np.eye(40)[10])
        assert 8 < np.linalg.norm(centroid(bench) - start) < 14
        bench.set_voltages(np.full(40, 200))
        bench.park()
        assert true_wavefront(bench).distance(relaxed) > 0.8e-6
        bench.relax()
        assert true_wavefront(bench).distance(relaxed) < 3e-9  # creep and drift remain


def test_a_frame_taken_before_the_mirror_settles_is_stale(tmp_path):
    with ob.Bench.open(write_bench(tmp_path, edits=[('"5ms"', '"0ms"')])) as bench:
        bench.light(source=True)
        start = centroid(bench)
        bench.set_voltages(100 + 100 * np.eye(40)[10])
        assert np.linalg.norm(centroid(bench) - start) < 0.5
        bench.clock.sleep(0.005)
        assert np.linalg.norm(centroid(bench) - start) > 4


def test_a_bayer_camera_sees_a_green_laser_on_its_green_sites(tmp_path):
    with ob.Bench.open(write_bench(tmp_path, colour="GRBG")) as bench:
        bench.light(source=True)
        bench.move_stage(16e-3)
        light = bench.grab(0.02, MIDDLE).pixels - 32.0
    sites = light.reshape(128, 2, 128, 2).sum((0, 2))
    assert sites[0, 0] == pytest.approx(sites[1, 1], rel=0.02)
    assert max(sites[0, 1], sites[1, 0]) < 0.3 * sites[0, 0]


def test_the_arms_move_the_spot_and_relaxing_brings_it_back(tmp_path):
    with ob.Bench.open(write_bench(tmp_path)) as bench:
        bench.light(source=True)
        bench.relax()
        start = centroid(bench)
        bench.set_arms([200, 50, 50])
        assert np.linalg.norm(centroid(bench) - start) == pytest.approx(2e-3 * 0.1 / 3.45e-6, rel=0.1)
        bench.park()
        assert np.linalg.norm(centroid(bench) - start) > 3
        bench.relax()
        assert np.linalg.norm(centroid(bench) - start) < 0.5
