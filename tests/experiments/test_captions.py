import json
import shutil

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from optibench.experiments.metrics import score_captions
from optibench.experiments.metrics.tokens import tokenize

NAMES = {f"Bleu_{n}": f"bleu_{n}" for n in range(1, 5)} | {"ROUGE_L": "rouge_l", "CIDEr": "cider", "METEOR": "meteor"}


def test_the_toolkits_own_demo_for_each_image(cli, data):
    folder, java = data / "golden_captions", bool(shutil.which("java"))
    files = folder / "captions_val2014_1000.json", folder / "captions_val2014_fakecap_results.json"
    found = json.loads(cli("score", "captions", *files, "--per-image", "--json")[1])
    expected = json.loads((folder / "expected_fakecap.json").read_text())
    assert (found["images"], found["meteor"] is not None) == (1000, java)
    for theirs, ours in list(NAMES.items())[: 6 + java]:
        assert found[ours] == pytest.approx(expected["pycocoevalcap_1_2"][theirs], abs=1e-6)
        assert max(abs(found["per_image"][i][ours] - each[theirs]) for i, each in expected["per_image"].items()) < 1e-6


@pytest.mark.parametrize(("seed", "images", "longest"), [(0, 60, 9), (1, 1, 5), (2, 30, 2), (3, 4, 90)])
def test_random_captions_with_repeats_and_empty_ones_score_as_in_the_toolkit(seed, images, longest):
    rng = np.random.default_rng(seed)

    def sentence(least):
        return " ".join(rng.choice(["cat", "dog", "on", "the", "mat"], rng.integers(least, longest + 1)))

    ours, theirs = (
        {i: [sentence(0)] for i in range(images)},
        {i: [sentence(1) for _ in range(1 + i % 4)] for i in range(images)},
    )
    found = score_captions([texts[0] for texts in ours.values()], list(theirs.values()))
    expected = dict(
        zip(NAMES.values(), zip(*Bleu(4).compute_score(theirs, ours, verbose=0), strict=True), strict=False)
    )
    expected |= {"rouge_l": Rouge().compute_score(theirs, ours), "cider": Cider().compute_score(theirs, ours)}
    for name, (whole, each) in expected.items():
        assert [found.whole[name], *found.per_image[name]] == pytest.approx([whole, *each], abs=1e-9), name


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        (
            "He's holding a U.S. flag; it isn't big (really).",
            "he 's holding a u.s. flag it is n't big -lrb- really -rrb-",
        ),
        ("A 3.5-inch disk costs $1,000.50 at 10:30 a.m.", "a 3.5-inch disk costs $ 1,000.50 at 10:30 a.m."),
        ('The dogs\' bowls & the "toy"... and/or a T-shirt', "the dogs bowls & the toy and/or a t-shirt"),
        ("A plan B. A man cannot find Main St.", "a plan b a man can not find main st."),
        ("A café’s “menu”\nboard, No. 5", "a café 's menu board no. 5"),  # noqa: RUF001
    ],
)
def test_tokens_are_those_of_the_java_tokenizer(caption, words):
    assert tokenize(caption) == words.split()


def test_files_that_do_not_go_together_and_no_java(cli, tmp_path, monkeypatch):
    notes = [{"image_id": 1, "caption": "A cat."}, {"image_id": 1, "caption": "One cat."}]
    files = {
        "references": {"annotations": notes},
        "results": [{"image_id": "1", "caption": "a cat"}],
        "other": [notes[0] | {"image_id": 2}],
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert "the references come first" in cli("score", "captions", "results", "references")[2]
    assert "image 2 has no reference" in cli("score", "captions", "references", "other")[2]
    found = json.loads(cli("score", "captions", "references", "results", "--json")[1])
    assert (found["rouge_l"], found["meteor"], found["meteor_missing"]) == (1, None, "METEOR needs Java")
