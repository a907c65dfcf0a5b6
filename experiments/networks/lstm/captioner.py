"""A captioner that can be trained behind a lens."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, StrictInt
from torch import Tensor, nn
from torch.nn import functional

from optibench.core.errors import InputError
from optibench.core.tables import Table
from optibench.core.types import Array
from optibench.experiments.networks.features import DEFAULT_FEATURES, Encoder
from optibench.experiments.networks.lstm.beam import beam_search
from optibench.experiments.networks.lstm.decoders import AttentionLstm, Decoder, DoubleLstm
from optibench.experiments.networks.lstm.vocabulary import PAD, Vocabulary
from optibench.experiments.networks.running import as_batch, inferring, ranks
from optibench.experiments.networks.weights import load_weights, save_weights

CAPTIONER_FILE = "captioner.safetensors"


class CaptionerShape(Table):
    """
    Attributes:
        encoder: A timm model, by its name on the hub or its folder.
        sees: A picture is stretched to so many pixels a side.
        width: Of the embedding, the attention and each LSTM.
        least_count: A word that the training captions have less often is unknown.
        longest: Words in a caption.
    """

    decoder: Literal["attention", "double"] = "attention"
    encoder: str = DEFAULT_FEATURES
    sees: Annotated[StrictInt, Field(ge=32, le=1024)] = 256
    width: Annotated[StrictInt, Field(ge=4, le=4096)] = 512
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    beam: Annotated[StrictInt, Field(ge=1, le=64)] = 5
    least_count: Annotated[StrictInt, Field(ge=1)] = 6
    longest: Annotated[StrictInt, Field(ge=1, le=200)] = 50


class LstmCaptioner(nn.Module):
    def __init__(self, shape: CaptionerShape, vocabulary: Vocabulary, encoder: Encoder) -> None:
        super().__init__()
        self.shape, self.vocabulary, self.encoder = shape, vocabulary, encoder
        kind = AttentionLstm if shape.decoder == "attention" else DoubleLstm
        self.decoder: Decoder = kind(len(vocabulary.words), encoder.channels, shape.width, shape.dropout)

    @classmethod
    def new(cls, shape: CaptionerShape, captions: Iterable[str]) -> Self:
        """With a pretrained encoder, and the words of these captions."""
        encoder = Encoder.pretrained(shape.encoder)
        if encoder(torch.zeros(1, 3, *encoder.size)).shape[1:-2] != (encoder.channels,):
            raise InputError(f"the encoder {shape.encoder} gives no map of features; choose a ResNet, or one like it")
        return cls(shape, Vocabulary.of(captions, shape.least_count), encoder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Nothing is downloaded."""
        tensors, about = load_weights(folder / CAPTIONER_FILE)
        if "captioner" not in about:
            raise InputError(f"{folder / CAPTIONER_FILE}: these weights are of no captioner")
        made = cls(CaptionerShape.parse(about["captioner"]), Vocabulary(about["words"]), Encoder(about["architecture"]))
        made.load_state_dict(tensors)
        return made.to(ranks().device).eval()

    def save(self, folder: Path, **about: Any) -> None:
        own = {"captioner": self.shape.model_dump(), "words": self.vocabulary.words}
        save_weights(
            folder / CAPTIONER_FILE, self.state_dict(), about | own | {"architecture": self.encoder.architecture}
        )

    def sized(self, picture: Tensor) -> Tensor:
        """One picture, 3 × rows × columns, as the encoder takes it."""
        return functional.interpolate(picture[None], (self.shape.sees,) * 2, mode="bilinear", antialias=True)[0]

    def forward(self, pictures: Tensor, captions: Tensor) -> Tensor:
        """The cross-entropy for a word, and the mean of (1 - Σ attention)², which has it look everywhere once.

        Pictures are `sized` sRGB from 0 to 1, and captions are pictures × sentences × encoded words.
        """
        seen, wanted = self.decoder.look(self._features(pictures)), captions[..., 1:]
        used = wanted != PAD
        state, hidden, looked = self.decoder.begin(seen, captions.shape[1]), [], []
        for place in range(int(used.sum(-1).max())):
            state, weights = self.decoder.step(captions[..., place], seen, state)
            hidden.append(state[0])
            looked.append(weights * used[..., place, None])
        logits = self.decoder.choose(torch.stack(hidden, 2)[used[..., : len(hidden)]])
        unseen = (1 - torch.stack(looked).float().sum(0)).square().mean()
        return torch.stack([functional.cross_entropy(logits.float(), wanted[used]), unseen])

    def describe(self, pictures: Tensor) -> list[str]:
        """Of `sized` pictures. The search is in full precision, so that no caption depends on its batch by rounding."""
        with inferring():
            features = self._features(pictures).float()
        with torch.no_grad():
            return list(
                map(self.vocabulary.decode, beam_search(self.decoder, features, self.shape.beam, self.shape.longest))
            )

    def caption(self, pictures: Sequence[Array]) -> list[str]:
        """Of 8-bit sRGB pictures."""
        return self.describe(torch.stack([self.sized(as_batch([picture])[0]) for picture in pictures]))

    def _features(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.encoder(pictures)
        return features.flatten(2).mT
