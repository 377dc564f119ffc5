"""Models exported from PyTorch, with its default exporter, as a user would."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

from bench import feeds, yolo
from bench.feeds import Feeds

_ENCODER_OUTPUTS = ["last_hidden_state", "pooler_output"]


def export(
    module: Any,
    example: Feeds,
    output_names: list[str],
    target: Path,
    free_axes: list[dict[int, str]] | None = None,
    call: Callable[..., Any] = lambda module, *inputs: module(*inputs),
    **options: Any,
) -> None:
    """`call` adapts the module to tensors in and out. `free_axes` has an entry for each input.

    The exporter takes an axis of size one for a constant, so the example's free axes are longer.
    """

    class Adapter(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *inputs: Any) -> Any:
            return call(self.model, *inputs)

    torch.onnx.export(
        Adapter().eval(),
        tuple(map(torch.from_numpy, example.values())),
        target,
        input_names=list(example),
        output_names=output_names,
        dynamic_shapes=free_axes and (tuple(free_axes),),
        external_data=False,
        verbose=False,
        **options,
    )


def _calibrate_batch_norms(module: Any, side: int = 224) -> None:
    """Gives each BatchNorm the statistics of its real input, as training would.

    With the initial ones (mean 0, variance 1) the activations of a deep network vanish or
    explode, and a wrong layer may not show in the output.
    """
    module.eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.2, 0.2)
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        module(torch.from_numpy(feeds.pictures(8, side, seed=1)["input"]))


def torchvision_cnn(architecture: str, target: Path) -> None:
    """Exports a classifier with seeded random weights, which run as fast as trained ones."""
    export(_cnn(architecture), feeds.pictures(), ["logits"], target)


def torchvision_cnn_for_batches(architecture: str, target: Path) -> None:
    export(_cnn(architecture), feeds.pictures(2), ["logits"], target, [{0: "batch"}])


def _cnn(architecture: str) -> Any:
    torch.manual_seed(0)
    module = torchvision.models.get_model(architecture, weights=None)
    _calibrate_batch_norms(module)
    return module


def yolo_detector(side: int, target: Path) -> None:
    torch.manual_seed(0)
    module = yolo.Detector()
    _calibrate_batch_norms(module, side=320)
    export(module, feeds.pictures(side=side), ["boxes", "scores"], target)


def image_encoder(repository: str, target: Path) -> None:
    module = transformers.AutoModel.from_pretrained(repository)
    export(module, feeds.pictures(), _ENCODER_OUTPUTS, target)


def image_classifier(repository: str, target: Path) -> None:
    module = transformers.AutoModelForImageClassification.from_pretrained(repository)
    export(module, feeds.pictures(), ["logits"], target)


def text_encoder(repository: str, target: Path) -> None:
    module = transformers.AutoModel.from_pretrained(repository)
    example = feeds.sentences(2, 16)
    export(module, example, _ENCODER_OUTPUTS, target, [{0: "batch", 1: "sequence"}] * len(example))


def _cache_of(tensors: tuple[Any, ...]) -> Any:
    """From each layer's keys, then its values."""
    return transformers.DynamicCache(list(zip(tensors[::2], tensors[1::2], strict=True)))


def _tensors_of(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _decoder_outputs(example: Feeds) -> list[str]:
    past = [name for name in example if name.startswith("past")]
    return ["logits", *(name.replace("past", "present") for name in past)]


def text_decoder(repository: str, target: Path) -> None:
    """One file serves both a prompt, with an empty cache, and the steps after it."""

    def call(module: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = _cache_of(past)
        result = module(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *_tensors_of(cache)

    module = transformers.AutoModelForCausalLM.from_pretrained(repository)
    example = feeds.gpt2_tokens(new=3, past=5)
    axes = [{1: "new"}, {1: "total"}, {1: "new"}, *[{2: "past"}] * (len(example) - 3)]
    export(module, example, _decoder_outputs(example), target, axes, call)


def speech_encoder(repository: str, target: Path) -> None:
    module = transformers.WhisperModel.from_pretrained(repository).encoder
    export(module, feeds.spectrogram(), ["last_hidden_state"], target)


def speech_decoder_step(repository: str, target: Path) -> None:
    module = transformers.WhisperForConditionalGeneration.from_pretrained(repository)
    example = feeds.whisper_token(past=5)
    count = 2 * module.config.decoder_layers

    def call(module: Any, ids: Any, *cached: Any) -> Any:
        own, audio = _cache_of(cached[:count]), _cache_of(cached[count:])
        # Only its presence matters: the cache holds all that the step reads of the audio.
        encoded = torch.zeros(1, cached[-1].shape[2], module.config.d_model)
        cache = transformers.EncoderDecoderCache(own, audio)
        result = module(decoder_input_ids=ids, encoder_outputs=(encoded,), past_key_values=cache)
        return result.logits, *_tensors_of(own)

    axes = [{}, *[{2: "past"}] * count, *[{}] * count]
    export(module, example, _decoder_outputs(example), target, axes, call)
