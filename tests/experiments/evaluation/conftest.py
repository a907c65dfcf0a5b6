import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from PIL import Image

from benches import write_bench
from optibench import Lens
from optibench.experiments.capture import Plan, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS, find_photos, read_photo


@pytest.fixture(scope="session")
def tiny_captioner(tmp_path_factory):
    """BLIP's real architecture with random weights, which can say only a few words."""
    folder = tmp_path_factory.mktemp("blip")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"<b>word{n}" for n in range(59))]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = small | {"vocab_size": 64, "encoder_hidden_size": 16, "bos_token_id": 2, "sep_token_id": 3}
    transformers.set_seed(0)
    config = transformers.BlipConfig(text_config=text, vision_config=small | {"image_size": 32, "patch_size": 16})
    transformers.BlipForConditionalGeneration(config).save_pretrained(folder)
    images = transformers.BlipImageProcessor(size={"height": 32, "width": 32})
    transformers.BlipProcessor(images, tokenizer).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def crops(tmp_path_factory):
    """Small squares of the example photos, in VISPR's format: 40 in `test.txt`, and they and 100 more in `all.txt`.

    Those of the cat have the attribute of age, and those of the coffee that of weight.
    """
    folder, generator = tmp_path_factory.mktemp("crops"), np.random.default_rng(0)
    photos, notes = [(file.stem, read_photo(file, 96)) for file in find_photos(EXAMPLE_PHOTOS)], []
    for number in range(140):
        name, photo = photos[number % len(photos)]
        top, left = generator.integers(np.subtract(photo.shape[:2], 40))
        Image.fromarray(photo[top : top + 40, left : left + 40] ^ np.uint8(number % 2)).save(folder / f"{number}.png")
        labels = [{"cat": "a1_age_approx", "coffee": "a2_weight_approx"}.get(name, "a0_safe")]
        (folder / f"{number}.json").write_text(json.dumps({"image_path": f"{number}.png", "labels": labels}))
        notes.append(f"{number}.json")
    (folder / "test.txt").write_text("\n".join(notes[:40]))
    (folder / "all.txt").write_text("\n".join(notes))
    return folder


@pytest.fixture
def simulate(tmp_path):
    """Captures scenes through an ideal camera with a defocus, and returns the run's file."""

    def run(scenes, name="run.h5", lens="lens", defocus=0.4e-6, **keys):
        plan = Plan(bench=write_bench(tmp_path), lenses=Lens({(2, 0): defocus}, lens), scenes=scenes, **keys)
        run_plan(plan, tmp_path / name, through="ideal")
        return tmp_path / name

    return run


@pytest.fixture
def bench_run(run_file, tmp_path):
    """A copy of this test's own, since an evaluation is written beside it."""
    return Path(shutil.copy(run_file, tmp_path))
