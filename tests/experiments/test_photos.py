import numpy as np
import pytest
from PIL import Image, ImageCms

from optibench.core.errors import InputError
from optibench.experiments.datasets import find_photos, read_photo

GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
RGB = np.stack([GREY] * 3, axis=-1)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(GREY)),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("alpha.PNG", Image.fromarray(RGB).convert("RGBA")),
        ("print.tif", Image.fromarray(RGB).convert("CMYK")),
    ],
)
def test_photos_as_people_have_them(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(read_photo(tmp_path / name), RGB)


def test_rotation_transparency_and_size(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(read_photo(tmp_path / "turned.png"), RGB)
    Image.new("RGBA", (40, 20)).save(tmp_path / "clear.png")
    assert np.array_equal(read_photo(tmp_path / "clear.png", 10), np.full((5, 10, 3), 255))


def test_a_folder_with_stray_files(tmp_path):
    with pytest.raises(InputError, match="no photos"):
        find_photos(tmp_path)
    (tmp_path / "below").mkdir()
    for name in ("b.JPG", "below/a.png", "notes.txt", "._b.JPG", "Thumbs.db"):
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == [tmp_path / "b.JPG", tmp_path / "below" / "a.png"]


def test_a_truncated_photo_is_named(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:1000])
    with pytest.raises(InputError, match=r"cut\.jpg: it is damaged, cut short"):
        read_photo(tmp_path / "cut.jpg")


def test_a_colour_profile_is_followed_and_a_broken_one_passed_over(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, green = profile.index(b"rXYZ"), profile.index(b"gXYZ")
    profile[red], profile[green] = profile[green], profile[red]
    for content, expected in ((bytes(profile), [0, 255, 0]), (b"broken", [255, 0, 0])):
        Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png", icc_profile=content)
        assert read_photo(tmp_path / "a.png")[0, 0].tolist() == pytest.approx(expected, abs=1)


def test_photos_that_cannot_be_read_are_not_left_out_in_silence(tmp_path, caplog):
    for name in ("a.jpg", "a.CR2", "b.HEIC"):
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == [tmp_path / "a.jpg"]
    assert "1 photos such as" in caplog.text
