"""The evaluators against their peers."""

import contextlib
import io
import json
from functools import partial

import dlib
import numpy as np
import torch
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from benches import DLIB_MODELS, SHARED_DATA
from benchmarks.measure import at_least, at_most, race
from optibench.core.lens import Lens
from optibench.core.optics import Blur, Optics
from optibench.core.resampling import to_linear, to_srgb
from optibench.core.types import Roi
from optibench.experiments.attacks import METHODS, least_squares, total_variation
from optibench.experiments.datasets import Source, read_photo
from optibench.experiments.metrics import fidelity, score_captions
from optibench.experiments.metrics.ranking import fold_accuracy
from optibench.experiments.networks.faces import DlibResNet, FaceFinder
from optibench.experiments.networks.faces.dlib_resnet import FILE
from peers import gaussian_error, plain_least_squares

LENSES = [{(2, 0): 1.2e-6}, {(2, 0): 1.5e-6, (2, -2): 0.5e-6, (3, 1): 0.2e-6}, {(2, -2): 0.9e-6, (3, -3): 0.3e-6}]


def rows(full):
    yield from captions()
    yield from inversion(12 if full else 8)
    yield from faces()
    yield from flows(20 if full else 4)


def captions(images=5000):
    """One of a photo's captions against the others: for COCO's 2,796 photos, and again with another one held out."""
    notes = json.loads((SHARED_DATA / "coco" / "annotations" / "captions_val2017.json").read_text(encoding="utf-8"))
    photos = {}
    for note in notes["annotations"]:
        photos.setdefault(note["image_id"], []).append(note["caption"])
    groups = [own[turn:] + own[:turn] for turn in (0, 1) for own in photos.values()][:images]
    candidates, references = [own[0] for own in groups], [own[1:] for own in groups]

    def toolkit():
        with contextlib.redirect_stdout(io.StringIO()):
            theirs, ours = (
                PTBTokenizer().tokenize({i: [{"caption": text} for text in texts] for i, texts in enumerate(side)})
                for side in (references, [[text] for text in candidates])
            )
            return [
                *Bleu(4).compute_score(theirs, ours)[1],
                *(m.compute_score(theirs, ours)[1] for m in (Rouge(), Cider())),
            ]

    apart = np.abs(np.array(list(score_captions(candidates, references).per_image.values())) - toolkit())
    ours, theirs = race(lambda: score_captions(candidates, references), toolkit, rounds=3, calls=1)
    print(f"       optibench {ours:.2f} s; pycocoevalcap {theirs:.2f} s; the largest difference is {apart.max():.2g}")
    yield at_least(
        f"BLEU, ROUGE-L and CIDEr with tokenizing, times as fast as pycocoevalcap, {images} images", theirs / ours, 3
    )
    yield at_most("images with a score over 1e-6 from pycocoevalcap's", (apart > 1e-6).any(0).sum(), 0)


def inversion(photos):
    """Photos and lenses that the attack was not tuned on. Half are rounded to 8 bits and cropped to the scene; the
    others have noise of 0.5 % and the light beyond it.
    """
    optics, generator = Optics(wavelengths=[615e-9, 540e-9, 455e-9], f_number=10, pixel=10.35e-6), torch.Generator()
    gains, speeds, scores = [], [], []
    for index, file in enumerate(sorted((SHARED_DATA / "coco" / "val2017").iterdir())[-photos:]):
        original, psf = read_photo(file, 256), optics.psf(Lens(LENSES[index % 3]))
        whole = Roi(0, 0, *original.shape[:2])
        blur = Blur(psf, whole.shape, whole.grown(psf.shape[-1] // 2 * (index % 2)))
        image = blur(torch.from_numpy(to_linear(original)).permute(2, 0, 1))
        image = (
            image + 0.005 * torch.randn(image.shape, generator=generator) if index % 2 else (image * 255).round() / 255
        )

        def psnr(light, original=original):
            return fidelity(original, to_srgb(light.numpy()).transpose(1, 2, 0)).psnr

        found = {penalty: psnr(least_squares(image, blur, penalty)) for penalty in np.geomspace(1e-5, 0.1, 13).tolist()}
        penalty = max(found, key=found.get)
        best = max(found[penalty], psnr(plain_least_squares(image, blur, penalty)))
        scores.append(
            [psnr(image[:, *whole.within(blur.view)]), best, *(psnr(m(image, blur)) for m in METHODS.values())]
        )
        gains.append(scores[-1][2] - best)
        contenders = partial(total_variation, image, blur), partial(plain_least_squares, image, blur, penalty)
        ours, theirs = race(*contenders, rounds=2, calls=1)
        speeds.append(theirs / ours)
    names = ["capture", "least squares at its best", *METHODS]
    print("       mean dB:", "; ".join(f"{n} {v:.1f}" for n, v in zip(names, np.mean(scores, 0), strict=True)))
    print(f"       the least gain is {min(gains):.1f} dB")
    yield at_least(f"dB over least squares at its best penalty, mean of {photos} photos", np.mean(gains), 1)
    yield at_least("times as fast as its 300 CG steps, median", np.median(speeds), 3)


def faces():
    """LFW's pairs as they are, through the evaluator's own alignment and recogniser; and dlib's own beside it."""
    listed = Source(
        format="lfw", photos=SHARED_DATA / "lfw" / "lfw-deepfunneled", labels=SHARED_DATA / "lfw" / "pairs.txt"
    ).read()
    finder, model, pairs = FaceFinder(DLIB_MODELS), DlibResNet(DLIB_MODELS), listed.shared["pairs"]
    photos = (scene.read()[0] for scene in listed.scenes)
    aligned = [model.align(photo, finder.landmarks(photo)) for photo in photos]
    embeddings = np.concatenate([model.embed(aligned[start : start + 32]) for start in range(0, len(aligned), 32)])
    found = dict(zip((scene.name for scene in listed.scenes), embeddings, strict=True))
    confidence = -np.array([np.linalg.norm(found[pair["first"]] - found[pair["second"]]) for pair in pairs])
    same, folds = (np.array([pair[key] for pair in pairs]) for key in ("same", "fold"))
    generator, once = np.random.default_rng(0), np.ones((1, len(pairs)))
    shuffled = np.mean([fold_accuracy(confidence, generator.permutation(same), folds, once) for _ in range(20)])
    yield at_least(
        f"10-fold accuracy on {len(pairs)} clear pairs", fold_accuracy(confidence, same, folds, once)[0], 0.98
    )
    yield at_most("its distance from chance with shuffled labels, mean of 20", abs(shuffled - 0.5), 0.02)
    own = dlib.face_recognition_model_v1(str(DLIB_MODELS / FILE))
    ours, theirs = race(
        lambda: model.embed(aligned[:32]), lambda: own.compute_face_descriptor(aligned[:32]), rounds=3, calls=1
    )
    yield at_least("embedding faces, times as fast as dlib", theirs / ours, 2)


def flows(trials):
    for flow, ratio, real in (
        ("raf", 2.5, True),
        ("taf", 3, True),
        ("taf", 4.5, False),
        ("twf", 5, True),
        ("twf", 5, False),
    ):
        found = np.mean([gaussian_error(flow, 1000, ratio, real, seed) < 1e-3 for seed in range(100, 100 + trials)])
        yield at_least(
            f"{flow}, {'real' if real else 'complex'}, m/n = {ratio}: share solved, of {trials}", found, 0.95
        )
