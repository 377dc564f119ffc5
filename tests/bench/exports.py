"""Models exported from PyTorch, with its default exporter, as a user would."""

from pathlib import Path
from typing import Any

import numpy as np

from bench import feeds

_ENCODER_OUTPUTS = ["last_hidden_state", "pooler_output"]


def _export(module: Any, target: Path, **options: Any) -> None:
    import torch

    torch.onnx.export(module.eval(), f=target, external_data=False, verbose=False, **options)


def _export_image_model(module: Any, output_names: list[str], target: Path) -> None:
    import torch

    example = torch.from_numpy(feeds.picture()["input"])
    _export(module, target, args=(example,), input_names=["input"], output_names=output_names)


def _calibrate_batch_norms(module: Any) -> None:
    """Gives each BatchNorm the statistics of its real input, as training would.

    With the initial ones (mean 0, variance 1) the activations of a deep network vanish or
    explode, and a wrong layer may not show in the output.
    """
    import torch

    module.eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.2, 0.2)
            layer.momentum = 1.0
            layer.train()
    batch = np.concatenate([feeds.picture(seed)["input"] for seed in range(1, 9)])
    with torch.no_grad():
        module(torch.from_numpy(batch))


def torchvision_cnn(architecture: str, target: Path) -> None:
    """Exports a classifier with seeded random weights, which run as fast as trained ones."""
    import torch
    import torchvision

    torch.manual_seed(0)
    module = torchvision.models.get_model(architecture, weights=None)
    _calibrate_batch_norms(module)
    _export_image_model(module, ["logits"], target)


def image_encoder(repository: str, target: Path) -> None:
    from transformers import AutoModel

    _export_image_model(AutoModel.from_pretrained(repository), _ENCODER_OUTPUTS, target)


def text_encoder(repository: str, target: Path) -> None:
    import torch
    from transformers import AutoModel

    # A batch of two, because the exporter takes an axis of size one for a constant.
    example = {
        name: torch.from_numpy(array.repeat(2, axis=0))
        for name, array in feeds.sentence(16).items()
    }
    _export(
        AutoModel.from_pretrained(repository),
        target,
        kwargs=example,
        output_names=_ENCODER_OUTPUTS,
        dynamic_shapes={name: {0: "batch", 1: "sequence"} for name in example},
    )
