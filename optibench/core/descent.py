"""Minimising a torch function with SciPy's L-BFGS-B."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from optibench.core.types import Array


def cores_for_torch() -> AbstractContextManager[Any]:
    """Keep NumPy and SciPy to one thread. Their idle threads spin, which halves torch's speed beside them."""
    limit: AbstractContextManager[Any] = threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1})
    return limit


def descend(
    cost: Callable[[Tensor], Tensor],
    start: Array,
    evaluations: int,
    patience: int,
    limits: Array | None = None,
) -> Array:
    """Lower a positive cost, within ± `limits`, until `patience` steps gain under 1 % or the evaluations run out.

    Without limits the first step is minus the gradient, which is Newton's step if the Hessian is the identity.
    """

    @torch.enable_grad()
    def evaluate(point: Array) -> tuple[float, Array]:
        variable = torch.tensor(point, dtype=torch.float64, requires_grad=True)
        value = cost(variable)
        return value.item(), torch.autograd.grad(value, variable)[0].numpy()

    values: list[float] = []

    def stop_when_stalled(intermediate_result: Any) -> None:
        values.append(intermediate_result.fun)
        if len(values) > patience and values[-1] > 0.99 * values[-1 - patience]:
            raise StopIteration

    with cores_for_torch():
        first = evaluate(start)
        # SciPy's first unbounded step has length 1, whatever the gradient.
        unit = max(float(np.linalg.norm(first[1])), 1e-12) if limits is None else 1.0

        def scaled(step: Array) -> tuple[float, Array]:
            value, gradient = evaluate(start + step * unit) if step.any() else first
            return value / unit**2, gradient / unit

        bounds = None if limits is None else Bounds(-limits - start, limits - start)
        options: Any = {"maxfun": evaluations, "maxcor": 30, "ftol": 0.0, "gtol": 0.0}
        found = minimize(
            scaled,
            np.zeros_like(start),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
            callback=stop_when_stalled,
        )
    return np.asarray(start + found.x * unit)
