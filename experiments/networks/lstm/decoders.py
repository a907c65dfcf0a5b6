"""From a picture's features to the next word.

Each picture has several sentences under way, its captions or its beams, and they share its features. So features are
pictures × places × channels, and all else is pictures × sentences × ….
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

State = tuple[Tensor, ...]


class Seen(NamedTuple):
    features: Tensor
    keys: Tensor
    mean: Tensor


class Decoder(nn.Module, ABC):
    def __init__(self, words: int, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embed, self.width = nn.Embedding(words, width), width
        self.key, self.query, self.score = nn.Linear(channels, width), nn.Linear(width, width), nn.Linear(width, 1)
        self.choose = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, words))
        nn.init.uniform_(self.embed.weight, -0.1, 0.1)

    def look(self, features: Tensor) -> Seen:
        return Seen(features, self.key(features), features.mean(1, keepdim=True))

    @abstractmethod
    def begin(self, seen: Seen, sentences: int) -> State: ...

    @abstractmethod
    def step(self, words: Tensor, seen: Seen, state: State) -> tuple[State, Tensor]:
        """The next state, whose first part `choose` takes; and the attention on each place."""

    def attend(self, seen: Seen, hidden: Tensor, bend: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        weights = self.score(bend(seen.keys[:, None] + self.query(hidden)[:, :, None]))[..., 0].softmax(-1)
        return weights @ seen.features, weights


def _advance(cell: nn.LSTMCell, inputs: list[Tensor], hidden: Tensor, memory: Tensor) -> State:
    flat = cell(torch.cat(inputs, -1).flatten(0, 1), (hidden.flatten(0, 1), memory.flatten(0, 1)))
    return tuple(part.view(hidden.shape) for part in flat)


class AttentionLstm(Decoder):
    """Show, Attend and Tell (Xu et al. 2015), with soft attention and its gate."""

    def __init__(self, words: int, channels: int, width: int, dropout: float) -> None:
        super().__init__(words, channels, width, dropout)
        self.first, self.gate = nn.Linear(channels, 2 * width), nn.Linear(width, channels)
        self.cell = nn.LSTMCell(width + channels, width)

    def begin(self, seen: Seen, sentences: int) -> State:
        return tuple(self.first(seen.mean).expand(-1, sentences, -1).chunk(2, -1))

    def step(self, words: Tensor, seen: Seen, state: State) -> tuple[State, Tensor]:
        context, weights = self.attend(seen, state[0], torch.relu)
        return _advance(self.cell, [self.embed(words), self.gate(state[0]).sigmoid() * context], *state), weights


class DoubleLstm(Decoder):
    """The top-down attention LSTM and the language LSTM of Anderson et al. (2018)."""

    def __init__(self, words: int, channels: int, width: int, dropout: float) -> None:
        super().__init__(words, channels, width, dropout)
        self.top_down, self.language = nn.LSTMCell(2 * width + channels, width), nn.LSTMCell(width + channels, width)

    def begin(self, seen: Seen, sentences: int) -> State:
        return (seen.mean.new_zeros(len(seen.mean), sentences, self.width),) * 4

    def step(self, words: Tensor, seen: Seen, state: State) -> tuple[State, Tensor]:
        lower = _advance(self.top_down, [state[0], seen.mean.expand(*words.shape, -1), self.embed(words)], *state[2:])
        context, weights = self.attend(seen, lower[0], torch.tanh)
        return (*_advance(self.language, [context, lower[0]], *state[:2]), *lower), weights
