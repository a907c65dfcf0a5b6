"""Files of weights. Ours are safetensors that carry their settings; other people's are read without running code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from optibench.core.errors import InputError
from optibench.core.files import check_format, existing_file, naming, replacing

FORMAT, VERSION = "optibench.weights", 1


def save_weights(file: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    """Each entry of `about` is JSON in the file's metadata."""
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    told = {key: json.dumps(value) for key, value in {"format": FORMAT, "version": VERSION, **about}.items()}
    with replacing(file) as temporary:
        save_file(plain, temporary, told)


def load_weights(file: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with naming(existing_file(file)):
        try:
            with safe_open(file, "pt") as opened:
                about = {key: json.loads(text) for key, text in (opened.metadata() or {}).items()}
        except (SafetensorError, json.JSONDecodeError) as error:
            raise InputError(f"it is damaged, or no {FORMAT} file ({error})") from error
        check_format(about.get("format"), about.get("version"), FORMAT, VERSION)
    return load_file(file), about


def read_checkpoint(file: Path) -> dict[str, Tensor]:
    """The tensors of a PyTorch or safetensors file. Whatever else it holds is passed over unopened."""
    with naming(existing_file(file)):
        try:
            if file.suffix == ".safetensors":
                return load_file(file)
            names = torch.serialization.get_unsafe_globals_in_checkpoint(file) if is_zipfile(file) else []
            with torch.serialization.safe_globals([(_Inert, name) for name in names]):
                content = torch.load(file, "cpu", weights_only=True)
            return {name: t for name, t in content.get("state_dict", content).items() if isinstance(t, Tensor)}
        except Exception as error:  # unpickling fails in many ways
            raise InputError(f"it is damaged, or no file of weights ({type(error).__name__})") from error


class _Inert:
    """Stands in for each class that a training framework pickled beside the weights."""

    def __init__(self, *arguments: object) -> None:
        pass
