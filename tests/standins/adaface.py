"""A checkpoint as AdaFace's authors publish them."""

import argparse
from itertools import pairwise

import numpy as np
import torch


def adaface_checkpoint(file):
    """IR-18 with random weights, in the authors' layout. Their training framework pickles its own classes beside it."""
    tensors = {"head.kernel": torch.zeros(512, 7)}

    def norm(name, width, affine=True):
        parts = {
            "running_mean": torch.zeros(width),
            "running_var": torch.ones(width),
            "num_batches_tracked": torch.tensor(1),
        }
        parts |= {"weight": torch.ones(width), "bias": torch.zeros(width)} if affine else {}
        tensors.update({f"model.{name}.{part}": value for part, value in parts.items()})

    def weight(name, *shape):
        tensors[f"model.{name}.weight"] = torch.randn(shape) / np.prod(shape[1:]) ** 0.5 / 2

    weight("input_layer.0", 64, 3, 3, 3), norm("input_layer.1", 64), weight("input_layer.2", 64)
    for unit, (before, width) in enumerate(pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512])):
        own = f"body.{unit}.res_layer"
        norm(f"{own}.0", before), weight(f"{own}.1", width, before, 3, 3), norm(f"{own}.2", width)
        weight(f"{own}.3", width), weight(f"{own}.4", width, width, 3, 3), norm(f"{own}.5", width)
        if before != width:
            weight(f"body.{unit}.shortcut_layer.0", width, before, 1, 1), norm(f"body.{unit}.shortcut_layer.1", width)
    norm("output_layer.0", 512), weight("output_layer.3", 512, 25088), norm("output_layer.4", 512, affine=False)
    tensors["model.output_layer.3.bias"] = torch.zeros(512)
    foreign = {"callbacks": {argparse.Action: {}}, "hyper_parameters": argparse.Namespace(arch="ir_18")}
    torch.save({"state_dict": tensors} | foreign, file)
    return file
