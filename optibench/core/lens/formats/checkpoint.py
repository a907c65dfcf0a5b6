"""The lens inside a checkpoint of the paper's training code."""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from optibench.core import paper
from optibench.core.errors import InputError
from optibench.core.lens.conventions import PAPER
from optibench.core.lens.reading import Reading

_PARTS = ("zernike_coeffs_no_train", "zernike_coeffs_train", "zernike_coeffs_no_train2")


def read(file: Path) -> Reading:
    import torch

    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many unrelated kinds for one cause
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                "it holds pickled objects, which can run code, so it is not opened; in the authors' "
                "environment, export the lens with torch.save(camera.state_dict(), 'lens.pth')"
            ) from error
        raise InputError("it is damaged, cut short, or no PyTorch checkpoint") from error

    for wrapper in ("model", "model_state_dict"):
        if isinstance(state, Mapping) and wrapper in state:
            state = state[wrapper]
    tensors: dict[str, torch.Tensor] = {}
    for key, value in state.items() if isinstance(state, Mapping) else ():
        name = str(key).rpartition(".")[2]
        if name in _PARTS and name in tensors:
            raise InputError("it holds more than one lens; export the state dict of one")
        if isinstance(value, torch.Tensor):
            tensors[name] = value
    if "Zer_train" in tensors:
        raise InputError("this is the authors' later face camera, which has other optics and units")
    if not all(part in tensors for part in _PARTS[:2]):
        raise InputError(f"it holds no lens of the paper: {_PARTS[0]} or {_PARTS[1]} is missing")
    values = [value for part in _PARTS if part in tensors for value in tensors[part].flatten().tolist()]
    if len(values) != paper.TERMS:
        raise InputError(f"it holds {len(values)} coefficients, and the paper's lens has {paper.TERMS}")
    return Reading(values, replace(PAPER, first=1))
