"""Training a network on one device or many.

Every random draw follows from the seed and its step, so a training that was killed continues as if it had not been,
and any number of processes see the same batches.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import groupby
from math import cos, isfinite, pi
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from pydantic import Field, StrictInt
from torch import Tensor, nn
from torch.utils.data import default_collate

from optibench.core.errors import InputError
from optibench.core.tables import Table
from optibench.core.types import FilePath, Progress, silent
from optibench.experiments.networks.running import half_type, ranks
from optibench.experiments.training.checkpoints import Checkpoints, History

Steps = Annotated[StrictInt, Field(ge=0, le=10**9)]
Rate = Annotated[float, Field(gt=0)]
Checks = Annotated[StrictInt, Field(ge=1)]
_WARM_UP = 0.05  # of the steps
_SAVE_EVERY = 120.0  # seconds, beside each check


class Recipe(Table):
    """AdamW, whose rate rises for a twentieth of the steps and then falls along a cosine.

    Attributes:
        batch: Examples in a step, over all processes.
        clip: The greatest norm of a step's gradient.
        checks: How often it is validated, beside once at the start.
    """

    steps: Steps = 1000
    batch: Annotated[StrictInt, Field(ge=1, le=65536)] = 16
    rate: Rate = 1e-3
    decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Annotated[float, Field(gt=0)] = 1.0
    checks: Checks = 10
    seed: Annotated[StrictInt, Field(ge=0)] = 0

    def rate_at(self, step: int) -> float:
        return self.rate * min((step + 1) / (_WARM_UP * self.steps), 1) * (1 + cos(pi * step / self.steps)) / 2

    def checked_at(self, done: int) -> bool:
        return done * self.checks // self.steps > (done - 1) * self.checks // self.steps


def train(
    model: nn.Module,
    example: Callable[[np.random.Generator], Any],
    loss: Callable[[nn.Module, Any], Tensor],
    recipe: Recipe,
    folder: FilePath,
    *,
    config: Mapping[str, Any] | None = None,
    rates: Mapping[nn.Module, float] | None = None,
    validate: Callable[[], Mapping[str, float]] = dict,
    task: str = "Training",
    progress: Progress = silent,
) -> History:
    """Train in place, or continue from `folder`, or only load the weights if they are finished.

    Args:
        example: Draws one, of tensors or arrays, with the generator that it is given.
        loss: The mean over a batch of examples. The model runs in mixed precision where that is faster.
        config: What is needed to build the model again, as JSON values. It is saved with the weights.
        rates: Of the parts of the model that do not learn at the recipe's.
        validate: Figures for the learning curve. Under `torchrun` the first process alone calls it.
    """
    state, folder = ranks(), Path(folder)
    learning = [parameter for parameter in model.to(state.device).parameters() if parameter.requires_grad]
    shares = {parameter: rate / recipe.rate for part, rate in (rates or {}).items() for parameter in part.parameters()}
    groups = [{"params": list(same), "share": share} for share, same in groupby(learning, lambda p: shares.get(p, 1.0))]
    optimizer = torch.optim.AdamW(groups, recipe.rate, weight_decay=recipe.decay, fused=True)
    kept = Checkpoints(
        folder, model, optimizer, json.loads(json.dumps({**(config or {}), **recipe.model_dump(mode="json")}))
    )
    start, history = kept.restore()
    state.wait_for_everyone()
    if start == recipe.steps:
        model.eval()
        return history
    if recipe.batch < state.num_processes:
        raise InputError(f"{task}: a batch of {recipe.batch} is too small for {state.num_processes} processes")

    mixed = {torch.bfloat16: "bf16", torch.float16: "fp16", None: "no"}[half_type()]
    accelerator = Accelerator(cpu=state.device.type == "cpu", mixed_precision=mixed)
    shared, optimizer = accelerator.prepare(model, optimizer)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([state.device] if state.device.type == "cuda" else []))
        stack.callback(lambda: accelerator.unwrap_model(shared, keep_fp32_wrapper=False).eval())
        if state.is_main_process:
            from torch.utils.tensorboard import SummaryWriter

            board = stack.enter_context(SummaryWriter(str(folder), purge_step=start + bool(start)))

        def check(done: int, losses: list[Tensor]) -> None:
            figures = {"loss": float(accelerator.reduce(torch.stack(losses).mean(), "mean"))} if losses else {}
            if state.is_main_process:
                model.eval()
                with torch.no_grad():
                    figures |= validate()
                history.append({"step": done} | figures)
                for name, value in figures.items():
                    board.add_scalar(name, value, done)
                board.flush()

        if not start:
            check(0, [])
        losses, saved = list[Tensor](), monotonic()
        for step in range(start, recipe.steps):
            progress(task, step, recipe.steps)
            own = range(state.process_index, recipe.batch, state.num_processes)
            draws = [np.random.default_rng([recipe.seed, step, index]) for index in own]
            torch.manual_seed(int(draws[0].spawn(1)[0].integers(1 << 62)))
            batch = send_to_device(default_collate(list(map(example, draws))), state.device)
            shared.train()
            value = loss(shared, batch) * (len(own) * state.num_processes / recipe.batch)  # shares may differ
            accelerator.backward(value)
            accelerator.clip_grad_norm_(learning, recipe.clip)
            for group in optimizer.param_groups:
                group["lr"] = group["share"] * recipe.rate_at(step)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(value.detach())
            if checked := recipe.checked_at(step + 1):
                check(step + 1, losses)
                losses.clear()
            if state.is_main_process and (checked or monotonic() - saved > _SAVE_EVERY):
                if not isfinite(float(torch.stack([parameter.detach().sum() for parameter in learning]).sum())):
                    raise InputError(f"{task}: it diverged before step {step + 1}; lower the rate")
                kept.save(step + 1, history, step + 1 == recipe.steps)
                saved = monotonic()
    progress(task, recipe.steps, recipe.steps)
    state.wait_for_everyone()
    return kept.restore()[1]
