import numpy as np
import pytest
import torch

import optibench as ob
from benches import write_bench
from optibench.core.twin import Twin
from optibench.experiments.design.lenses import Glass, Mirror
from optibench.experiments.design.privacy import core_and_halo, recoverable
from optibench.experiments.evaluation.protections import Noise
from optibench.experiments.networks.lstm.beam import beam_search
from optibench.experiments.networks.lstm.decoders import AttentionLstm, DoubleLstm
from optibench.experiments.networks.lstm.vocabulary import END
from peers import beam_search_of_one


@pytest.mark.parametrize("kind", [AttentionLstm, DoubleLstm])
@pytest.mark.parametrize(("words", "beam"), [(40, 1), (40, 5), (7, 5)])
def test_the_batched_search_finds_what_a_loop_over_pictures_does(kind, words, beam, device):
    torch.manual_seed(1)
    decoder = kind(words, 12, 16, 0.3).eval()
    with torch.no_grad():
        for parameter in decoder.parameters():
            parameter.normal_(0, 0.7)
        decoder.choose[1].weight[END] *= 4
        decoder, features = decoder.to(device), torch.randn(30, 6, 12).to(device)
        found = beam_search(decoder, features, beam, 9)
        assert found == [beam_search_of_one(decoder, each, beam, 9) for each in features]
    assert len(set(map(len, found))) > 1


def test_what_is_recoverable_is_what_a_wiener_filter_recovers():
    """On fields whose power falls as 1/f², in which each octave holds the same variance."""
    torch.manual_seed(0)
    radius = torch.hypot(torch.fft.fftfreq(128)[:, None], torch.fft.rfftfreq(128))
    power, band = 1e-3 / radius.clamp(min=1 / 128) ** 2, (radius >= 1 / 64) & (radius <= 0.5)
    scenes = torch.fft.irfft2(torch.fft.rfft2(torch.randn(16, 3, 128, 128)) * power.sqrt())
    for defocus, noise in ((0.2e-6, 0.01), (1e-6, 0.01), (1e-6, 0.001)):
        psf = ob.Optics(wavelengths=[550e-9] * 3, f_number=10, pixel=10e-6, size=64).psf(ob.Lens({(2, 0): defocus}))
        transfer, spectra = torch.fft.rfft2(psf, (128, 128)), torch.fft.rfft2(scenes)
        seen = transfer * spectra + torch.fft.rfft2(noise * torch.randn_like(scenes))
        estimate = seen * transfer.conj() * power / (transfer.abs() ** 2 * power + noise**2)
        missed = torch.fft.irfft2((estimate - spectra) * band).var() / torch.fft.irfft2(spectra * band).var()
        assert float(recoverable(psf, scenes, Noise.even(noise))) == pytest.approx(1 - float(missed), abs=0.015)


@pytest.mark.parametrize("kind", ["glass", "mirror"])
def test_gradients_agree_with_finite_differences(kind, tmp_path):
    torch.manual_seed(0)
    lens = (
        Glass(350, None, torch.device("cpu"))
        if kind == "glass"
        else Mirror(Twin.load(write_bench(tmp_path)), None, None)
    )
    (values,), scenes = (
        lens.eval().parameters(),
        torch.rand(2, 3, 16, 16).repeat_interleave(4, 2).repeat_interleave(4, 3),
    )
    values.data += 0.02 * torch.randn_like(values)

    def cost():
        psf = lens.psf()
        return recoverable(psf, scenes, Noise.even(0.01)) + core_and_halo(psf)[0]

    (gradient,), start, found = torch.autograd.grad(cost(), values), values.detach().clone(), []
    direction = torch.nn.functional.normalize(
        gradient / gradient.norm() + torch.randn_like(values) / len(values) ** 0.5, dim=0
    )
    with torch.no_grad():
        for step in (1e-3, -1e-3):
            values.copy_(start + step * direction)
            found.append(float(cost()))
    assert -np.diff(found)[0] / 2e-3 == pytest.approx(float(gradient @ direction), rel=0.02)
