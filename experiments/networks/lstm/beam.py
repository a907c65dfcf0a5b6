"""Beam search, for a batch of pictures at once."""

import torch
from torch import Tensor

from optibench.experiments.networks.lstm.decoders import Decoder, Seen
from optibench.experiments.networks.lstm.vocabulary import END, PAD, START, UNKNOWN


def beam_search(decoder: Decoder, features: Tensor, beam: int, longest: int) -> list[list[int]]:
    """The words of each picture's likeliest sentence among those that the beam finds. Length earns nothing.

    A sentence that has ended keeps its place in the beam. Once it leads, no other can pass it, and its picture leaves
    the batch.
    """
    seen, device = decoder.look(features), features.device
    state, pictures, found = decoder.begin(seen, 1), torch.arange(len(features), device=device), dict[int, list[int]]()
    sentences, scores = (
        torch.full((len(features), 1, 1), START, device=device),
        torch.zeros((len(features), 1), device=device),
    )
    for length in range(1, longest + 1):
        state, _ = decoder.step(sentences[..., -1], seen, state)
        chances = decoder.choose(state[0]).float().log_softmax(-1)
        chances[..., [PAD, START, UNKNOWN]] = -torch.inf
        ended = sentences[..., -1] == END
        chances[ended] = -torch.inf
        chances[..., END].masked_fill_(ended, 0)
        totals = chances.add_(scores[..., None]).flatten(1)
        scores, best = totals.topk(min(beam, totals.shape[1]))
        parents = torch.arange(len(pictures), device=device)[:, None], best // chances.shape[-1]
        sentences = torch.cat([sentences[parents], (best % chances.shape[-1])[..., None]], -1)
        state, done = tuple(part[parents] for part in state), (sentences[:, 0, -1] == END) | (length == longest)
        if done.any():
            found |= dict(zip(pictures[done].tolist(), sentences[done, 0].tolist(), strict=True))
            if done.all():
                break
            pictures, sentences, scores = pictures[~done], sentences[~done], scores[~done]
            seen, state = Seen(*(part[~done] for part in seen)), tuple(part[~done] for part in state)
    return [[word for word in found[picture][1:] if word != END] for picture in range(len(features))]
