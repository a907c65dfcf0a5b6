"""Where networks run, and at what precision."""

import atexit
import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
import torch.distributed.nn  # imported after a process group is made, it would keep that group for ever
from accelerate import PartialState
from torch import Tensor

from optibench.core.types import Array, T

_PATIENCE = timedelta(days=7)  # one process may find its share in the cache, and wait for all of another's


def ranks() -> PartialState:
    """This process among those that `torchrun` started, with its device; or the only one."""
    return PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)


@atexit.register
def _leave_the_ranks() -> None:
    """End the group's threads. One that frees a tensor while Python is shutting down aborts the process."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()  # a distributed model holds the group too
        torch.distributed.destroy_process_group()


def half_type() -> torch.dtype | None:
    """The 16-bit floats that this machine computes faster than 32-bit ones, if any."""
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def precision() -> str:
    return str(half_type() or torch.float32).removeprefix("torch.")


@contextmanager
def inferring() -> Iterator[None]:
    with torch.no_grad(), torch.autocast(ranks().device.type, half_type(), enabled=half_type() is not None):
        yield


def as_batch(pictures: Sequence[Array]) -> Tensor:
    """8-bit pictures of one shape as batch × 3 × rows × columns from 0 to 1, on the device."""
    return torch.from_numpy(np.stack(pictures)).to(ranks().device).permute(0, 3, 1, 2) / 255


def by_shape(pictures: Sequence[Array], compute: Callable[[list[Array]], Sequence[T]]) -> list[T]:
    """Batch only pictures of one shape, since padding would make a result depend on its neighbours."""
    groups, results = defaultdict(list), dict[int, T]()
    for index, picture in enumerate(pictures):
        groups[picture.shape].append(index)
    for indices in groups.values():
        results.update(zip(indices, compute([pictures[index] for index in indices]), strict=True))
    return [results[index] for index in range(len(pictures))]
