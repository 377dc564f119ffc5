"""Quantised twins of the benchmark's models, made by ONNX Runtime's quantiser."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench.models import MODELS, Model


def _quantise_dynamically(source: Model, target: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source.fetch(), target, per_channel=True)


def _quantise_statically(source: Model, form: str, activations: str, target: Path) -> None:
    from onnxruntime import quantization

    pictures = iter(source.feeds())
    quantization.quantize_static(
        source.fetch(),
        target,
        SimpleNamespace(get_next=lambda: next(pictures, None)),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=True,
    )


def _dynamic(name: str) -> Model:
    source = MODELS[name]
    return Model(f"{name}-dynamic", partial(_quantise_dynamically, source), source.feeds)


def _static(name: str, form: str, activations: str) -> Model:
    source = MODELS[name]
    write = partial(_quantise_statically, source, form, activations)
    return Model(f"{name}-{form.lower()}", write, source.feeds)


# Each form has the activations that ONNX Runtime recommends for it on x86.
QUANTISED = (
    _dynamic("minilm"),
    _static("mobilenetv2", "QDQ", "QInt8"),
    _static("mobilenetv2", "QOperator", "QUInt8"),
    _static("resnet50", "QDQ", "QInt8"),
    _static("resnet18", "QOperator", "QUInt8"),
)
