import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from optibench.core.errors import InputError
from optibench.experiments.capture.inputs import Photos
from optibench.experiments.datasets import Scene, Source, read_sources
from optibench.experiments.datasets.scenes import box


def read(folder, kind, **files):
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Source(format=kind, photos=folder, labels=[folder / name for name in files]).read()


def test_karpathys_split_with_cocos_boxes(data):
    labels = [data / "coco" / "dataset_coco.json", data / "coco" / "annotations" / "instances_val2017.json"]
    found = Source(format="karpathy", photos=data / "coco", labels=labels, split="test").read()
    pixels, own = found.scenes[0].read(128)
    assert (len(found.scenes), len(found.shared["categories"]), own["id"], len(own["captions"])) == (300, 80, 288042, 5)
    assert all(
        x + w <= pixels.shape[1] + 1 and y + h <= pixels.shape[0] + 1
        for x, y, w, h in (b["bbox"] for b in own["boxes"])
    )
    whole = Source(format="coco", photos=data / "coco" / "val2017", labels=labels[1]).read().scenes
    boxes = [each for scene in whole for each in scene.labels["boxes"]]
    assert (len(whole), len(boxes), sum(each["crowd"] for each in boxes)) == (2796, 26543, 359)
    with pytest.raises(InputError, match="unknown split 'tests'; did you mean 'test'"):
        Source(format="coco", photos=data / "coco", labels=labels[0], split="tests").read()


def test_flickr8k_and_voc(data):
    text = data / "flickr8k" / "Flickr8k_text"
    labels = [text / "Flickr8k.token.txt", text / "Flickr_8k.devImages.txt"]
    found = Source(format="flickr8k", photos=data / "flickr8k" / "Flicker8k_Dataset", labels=labels).read()
    assert [len(own["captions"]) for own in Photos.open(found, 32).labels] == [5] * 9
    root = data / "voc" / "VOC2012"
    found = Source(format="voc", photos=root, labels=root / "ImageSets" / "Main" / "trainval.txt").read()
    boxes = [each for own in Photos.open(found, 512).labels for each in own["boxes"]]
    assert (len(boxes), sum(each["difficult"] for each in boxes), len(found.shared["categories"])) == (273, 38, 20)
    assert found.scenes[0].labels["boxes"][0]["bbox"] == [91, 53, 93, 132]


@pytest.mark.parametrize(
    ("kind", "file", "each"), [("lfw", "lfw/pairs.txt", 60), ("calfw", "calfw/pairs_CALFW.txt", 300)]
)
def test_the_official_pair_lists(data, kind, file, each):
    found = Source(format=kind, photos=data / "lfw" / "lfw-deepfunneled", labels=data / file).read()
    pairs, people = found.shared["pairs"], {scene.name: scene.labels["identity"] for scene in found.scenes}
    assert Counter((pair["fold"], pair["same"]) for pair in pairs) == {
        (f, s): each for f in range(10) for s in (True, False)
    }
    assert np.mean([(people[pair["first"]] == people[pair["second"]]) == pair["same"] for pair in pairs]) > 0.999
    assert all(scene.file.exists() == (kind == "lfw") for scene in found.scenes)


@pytest.mark.parametrize(
    "text",
    [
        "1\t1\nAnn_B\t1\t2\nAnn_B\t1\tCy\t3\n",
        "\ufeff1;1;;\r\n\r\nAnn_B;1;2;\r\nAnn_B;1;Cy;3\r\n;;;\r\n",
        '1\n"Ann_B",1,2\nAnn_B 1 Cy 3',
    ],
)
def test_lfw_pairs_as_people_save_them(tmp_path, text):
    found = read(tmp_path, "lfw", pairs=text)
    assert [scene.name for scene in found.scenes] == ["Ann_B/Ann_B_0001.jpg", "Ann_B/Ann_B_0002.jpg", "Cy/Cy_0003.jpg"]
    assert [pair["same"] for pair in found.shared["pairs"]] == [True, False]
    source = Source(format="lfw", photos=tmp_path, labels=tmp_path / "pairs")
    assert len(read_sources([source], 2).shared["pairs"]) == 1


@pytest.mark.parametrize(
    "text",
    [
        'a b.jpg#0\tA dog, wet .\na b.jpg#1\tSay "hi"\n',
        'Caption;n;image\nA dog, wet .;0;a b.jpg\n"Say ""hi""";1;a b.jpg\n',
        'image,caption\r\na b.jpg,"A dog, wet ."\r\na b.jpg,"Say ""hi"""\r\n',
    ],
)
def test_flickr8k_captions_in_either_layout(tmp_path, text):
    (scene,) = read(tmp_path, "flickr8k", captions=text).scenes
    assert (scene.name, scene.labels["captions"]) == ("a b.jpg", ["A dog, wet .", 'Say "hi"'])


def test_vispr(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.json").write_text(
        json.dumps({"id": "a", "image_path": "images/a.jpg", "labels": ["a55_religion"]})
    )
    found = read(tmp_path, "vispr", val="notes\\a.json\r\n")
    assert (found.scenes[0].file, found.shared) == (tmp_path / "images" / "a.jpg", {"attributes": ["a55_religion"]})


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("lfw", "10 300\nAnn 1 2\n", "promises 6000 pairs, and 1 follow"),
        ("lfw", "Ann 1\n", "line 1 is neither"),
        ("cplfw", "A_1.jpg 1\nA_2.jpg 0\n", "line 2 has another label"),
        ("cplfw", "A_1.jpg 1\n", "only one line"),
        ("coco", '[{"image_id": 1}]', "not a COCO or Karpathy JSON"),
        ("coco", '{"images": [{"id": 1}]}', "it lacks 'file_name'"),
        ("coco", '{"images": [', "not a COCO or Karpathy JSON"),
        ("coco", '{"images": []}', "lists no photo"),
        ("flickr8k", "a.jpg\n", "has no caption"),
        ("flickr8k", "a.jpg,A dog, wet\n", "needs quotes"),
        ("vispr", "absent.json\n", "absent.json: no such file"),
        ("voc", "a\n", "no folder Annotations"),
    ],
)
def test_a_wrong_label_file_is_named(tmp_path, kind, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, kind, labels=text)


def test_boxes_stay_on_their_objects_whichever_way_up_they_were_drawn(tmp_path):
    stored, exif = np.zeros((40, 80), np.uint8), Image.Exif()
    stored[:20, 60:], exif[0x0112] = 255, 6
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    for size, bbox in (((80, 40), (60, 0, 20, 20)), ((40, 80), (20, 60, 20, 20))):
        pixels, labels = Scene("a", tmp_path / "a.png", {"boxes": [box(*bbox, "thing")]}, size).read(40)
        x, y, width, height = map(round, labels["boxes"][0]["bbox"])
        assert (pixels[y : y + height, x : x + width].mean() > 230, labels["boxes"][0]["area"]) == (True, 100)
    with pytest.raises(InputError, match="was it cropped"):
        Scene("a", tmp_path / "a.png", {"boxes": [box(0, 0, 1, 1, "thing")]}, (50, 50)).read()


def test_every_unreadable_photo_is_counted_and_no_name_comes_twice(tmp_path):
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        (tmp_path / name).write_text("x")
    with pytest.raises(InputError, match=r"a\.jpg: .*; 2 more cannot be read"):
        Photos.open(Source(photos=tmp_path).read(), 32)
    with pytest.raises(InputError, match=r"two scenes are called a\.jpg"):
        read_sources([Source(photos=tmp_path)] * 2)
