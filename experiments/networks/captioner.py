"""Captions from a pretrained Hugging Face model. The model is downloaded; pictures never leave the machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from optibench.core.errors import ModelUnavailableError
from optibench.core.types import Array

DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PROMPT = "Describe this photo in one short sentence."
_LONGEST = 40


class HubCaptioner:
    """An image-to-text model, by its name on the hub or its folder. Decoding is greedy, so it repeats."""

    def __init__(self, name: str = DEFAULT_CAPTIONER) -> None:
        self.name = name
        try:
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            self._processor: Any = transformers.AutoProcessor.from_pretrained(name)
            self._model: Any = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
        except ImportError as error:
            raise ModelUnavailableError(
                'captions need the extra "captions": in the checkout, pip install ".[captions]"'
            ) from error
        except Exception as error:  # the hub, its HTTP client and the file formats share no base class
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise ModelUnavailableError(f"the model {name} could not be downloaded or loaded: {cause}") from error
        self._model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    @property
    def revision(self) -> str | None:
        """The commit of the model on the hub, which names its folder in the cache."""
        from huggingface_hub import try_to_load_from_cache

        config = None if Path(self.name).is_dir() else try_to_load_from_cache(self.name, "config.json")
        return Path(config).parent.name[:10] if isinstance(config, str) else None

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
        tokens = self._model.generate(**inputs.to(self._model.device), max_new_tokens=_LONGEST, do_sample=False)
        asked = inputs["input_ids"].shape[1] if "input_ids" in inputs else 0
        return [text.strip() for text in self._processor.batch_decode(tokens[:, asked:], skip_special_tokens=True)]
