import re
import shutil
import sys

import h5py
import pytest
import transformers

from optibench.core.errors import ModelUnavailableError
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from optibench.experiments.networks import HubCaptioner
from optibench.workflows.reporting import report


@pytest.fixture(scope="module")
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


def page_of(run_file, tmp_path, captioner=None):
    summary = report(run_file, tmp_path / "report.html", captioner)
    return (tmp_path / "report.html").read_text(encoding="utf-8"), summary


def test_the_page_is_whole_and_self_contained(run_file, tmp_path, tiny_captioner):
    page, summary = page_of(run_file, tmp_path, tiny_captioner)
    sources = re.findall(r'(?:src|href)="([^"]{0,22})', page)
    assert sources == ["data:image/png;base64,"] * 7
    assert "Simulated bench" in page
    assert f"{summary['conditions'][0]['reconstruction']['psnr']:.1f} dB" in page
    assert len(re.findall("<q>&lt;b&gt;word", page)) == 6


@pytest.mark.parametrize(("lacking", "cause"), [("model", "could not be downloaded"), ("extra", "need the extra")])
def test_without_a_captioner_the_page_says_so_and_the_rest_stands(run_file, tmp_path, monkeypatch, lacking, cause):
    def offline(*arguments, **options):
        raise OSError("We couldn't connect")

    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", offline)
    if lacking == "extra":
        monkeypatch.setitem(sys.modules, "transformers", None)
    page, summary = page_of(run_file, tmp_path, "some/model")
    assert cause in page
    assert cause in summary["captions_missing"]
    assert page.count("<figure>") == 6


@pytest.mark.parametrize("captures", [0, 1])
def test_an_unfinished_run_with_markup_in_its_names(run_file, tmp_path, captures):
    with h5py.File(shutil.copy(run_file, tmp_path), "r+") as file:
        for slots in ("captures", "lens/measured/source"):
            file[f"conditions/000000/{slots}/done"][captures:] = 0
        file["scene_names"][0] = file["conditions/000000"].attrs["name"] = '"><script>$x^$'
    page, _ = page_of(tmp_path / run_file.name, tmp_path)
    assert f"incomplete: {captures} of 2" in page
    assert "<script>" not in page
    assert "&lt;script&gt;$x^$" in page


def test_the_default_captioner_describes_photos():
    try:
        captioner = HubCaptioner()
    except ModelUnavailableError as error:
        pytest.skip(str(error))
    cat, astronaut = captioner([read_photo(EXAMPLE_PHOTOS / name, 256) for name in ("cat.jpg", "astronaut.jpg")])
    assert re.fullmatch("[0-9a-f]{10}", captioner.revision)
    assert "cat" in cat.lower()
    assert "cat" not in astronaut.lower().split()
