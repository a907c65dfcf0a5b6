"""What a training keeps in its folder, so that it continues after a kill."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from optibench.core.errors import InputError
from optibench.experiments.networks.weights import load_weights, save_weights

History = list[dict[str, float]]
"""At each check: `step`, the mean `loss` since the one before, and what validation gave."""
WEIGHTS, _OPTIMIZER = "weights.safetensors", "optimizer/"


class Checkpoints:
    """One file, which is replaced whole. When training ends it holds the model's own tensors alone."""

    def __init__(self, folder: Path, model: nn.Module, optimizer: Optimizer, config: dict[str, Any]) -> None:
        self.file, self._model, self._optimizer, self._config = folder / WEIGHTS, model, optimizer, config

    def save(self, step: int, history: History, final: bool) -> None:
        states = {} if final else self._optimizer.state_dict()["state"]
        moments = {f"{_OPTIMIZER}{n}/{name}": value for n, state in states.items() for name, value in state.items()}
        about = {"config": self._config, "step": step, "history": history}
        save_weights(self.file, self._model.state_dict() | moments, about)

    def restore(self) -> tuple[int, History]:
        """The steps that are done, if any."""
        if not self.file.exists():
            return 0, []
        tensors, about = load_weights(self.file)
        then, now = about["config"], self._config
        if changed := sorted(key for key in then | now if then.get(key) != now.get(key)):
            raise InputError(
                f"{self.file}: it was trained with another {', '.join(changed)}; put that back, or train elsewhere"
            )
        learning = [parameter for group in self._optimizer.param_groups for parameter in group["params"]]
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith(_OPTIMIZER)]:
            _, index, name = key.split("/")
            saved, like = tensors.pop(key), learning[int(index)]
            # A fused step takes each moment to lie in memory as its parameter does.
            states[int(index)][name] = (torch.empty_like(like) if name != "step" else torch.zeros(())).copy_(saved)
        self._model.load_state_dict(tensors)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": states})
        return about["step"], about["history"]
