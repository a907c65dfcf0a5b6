"""Captions from a pretrained model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image

from optibench.core.types import Array
from optibench.experiments.networks.lstm import CAPTIONER_FILE, LstmCaptioner
from optibench.experiments.networks.pretrained import loading, quiet_transformers, version_of
from optibench.experiments.networks.running import half_type, ranks

DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PROMPT = "Describe this photo in one short sentence."
_LONGEST = 40


class Captioner(NamedTuple):
    """`caption` gives one for each 8-bit sRGB picture. `notes` are what a reader of its scores has to know."""

    caption: Callable[[Sequence[Array]], list[str]]
    version: str
    notes: list[str]


def load_captioner(name: str) -> Captioner:
    """The folder of a design, or a Hugging Face model."""
    folder = Path(name).parent if Path(name).name == CAPTIONER_FILE else Path(name)
    if (folder / CAPTIONER_FILE).exists():
        version = f"{folder.resolve().name}/{version_of(folder / CAPTIONER_FILE)}"
        notes = [f"By {version}, which learned behind one camera.", "It may have been trained on these photos."]
        return Captioner(LstmCaptioner.load(folder).caption, version, notes)
    model = HubCaptioner(name)
    notes = [
        f"By {model.version}, which was not adapted to these pictures.",
        "A public captioner may have been trained on these photos, as most were on COCO's.",
    ]
    return Captioner(model, model.version, notes)


class HubCaptioner:
    """An image-to-text model, by its name on the hub or its folder. Decoding is greedy, so it repeats."""

    def __init__(self, name: str = DEFAULT_CAPTIONER) -> None:
        # Some captioners overflow float16.
        dtype = torch.bfloat16 if half_type() == torch.bfloat16 else torch.float32
        with loading(name, "captions"):
            transformers = quiet_transformers()
            self._processor: Any = transformers.AutoProcessor.from_pretrained(name)
            self._model: Any = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype)
        self._model.to(ranks().device).eval()
        self.version = version_of(name)

    @torch.no_grad()
    def __call__(self, images: Sequence[Array]) -> list[str]:
        """One caption for each 8-bit sRGB image."""
        photos = [Image.fromarray(image) for image in images]
        if getattr(self._processor, "chat_template", None):
            question = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PROMPT}]}]
            prompt = self._processor.apply_chat_template(question, add_generation_prompt=True)
            inputs = self._processor(
                text=[prompt] * len(photos),
                images=[[photo] for photo in photos],
                do_image_splitting=False,
                padding=True,
                padding_side="left",
                return_tensors="pt",
            )
        else:
            inputs = self._processor(images=photos, return_tensors="pt")
        inputs = inputs.to(self._model.device, self._model.dtype)
        tokens = self._model.generate(**inputs, max_new_tokens=_LONGEST, do_sample=False)
        asked = inputs["input_ids"].shape[1] if "input_ids" in inputs else 0
        return [text.strip() for text in self._processor.batch_decode(tokens[:, asked:], skip_special_tokens=True)]
