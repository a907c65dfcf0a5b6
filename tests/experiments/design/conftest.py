import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from optibench.experiments.design import Design

COLOURS = {"red": (220, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 220), "white": (230, 230, 230)}


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A small ResNet of timm's with random weights, as a folder."""
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)


@pytest.fixture(scope="session")
def walls(tmp_path_factory):
    """Speckled walls of four colours, in Karpathy's format: a source for each split."""
    folder, generator, images = tmp_path_factory.mktemp("walls"), np.random.default_rng(0), []
    for number in range(64):
        name, colour = list(COLOURS.items())[number % 4]
        pixels = np.multiply(colour, generator.uniform(0.4, 1, (32, 24 + 8 * (number % 3 > 0), 1)))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
        sentences = [{"raw": f"A wall that is {name} all over."}] * (1 + number % 2)
        split = "train" if number < 48 else "val" if number < 56 else "test"
        images.append({"filename": f"{number}.png", "split": split, "sentences": sentences})
    (folder / "walls.json").write_text(json.dumps({"images": images}))
    return lambda split: {
        "format": "karpathy",
        "photos": str(folder),
        "labels": str(folder / "walls.json"),
        "split": split,
    }


@pytest.fixture
def config(walls, tiny_encoder):
    """Makes small designs on the walls, with any keys changed."""

    def make(decoder="attention", **keys):
        captioner = {"encoder": tiny_encoder, "sees": 64, "width": 32, "decoder": decoder, "dropout": 0, "beam": 3}
        usual = {"train": walls("train"), "validation": walls("val"), "scene_size": 32}
        return Design(**usual | ({} if "start" in keys else {"captioner": captioner | {"longest": 10}}) | keys)

    return make
