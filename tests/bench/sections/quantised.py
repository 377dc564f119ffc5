"""The time of one call to a model that ONNX Runtime's quantiser has made."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bench.check import expected_outputs
from bench.feeds import Array
from bench.measure import Result, time_calls
from bench.models import MODELS, Model
from bench.options import Options
from bench.report import Table, comparison, with_threads


@dataclass(frozen=True)
class Quantised:
    source: Model
    form: str

    @property
    def model(self) -> Model:
        return Model(f"{self.source.name}-{self.form.lower()}", self._write, self.source.feeds)

    def _write(self, target: Path) -> None:
        from onnxruntime import quantization

        if self.form == "dynamic":
            quantization.quantize_dynamic(self.source.fetch(), target, per_channel=True)
            return
        if self.form == "4-bit":
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            logging.disable(logging.INFO)  # It names every node.
            quantiser = MatMulNBitsQuantizer(str(self.source.fetch()), block_size=32)
            quantiser.process()
            quantiser.model.save_model_to_file(str(target))
            return
        examples = iter(self.source.feeds())
        # Each form gets the activations that ONNX Runtime recommends for it.
        activations = "QInt8" if self.form == "QDQ" else "QUInt8"
        quantization.quantize_static(
            self.source.fetch(),
            target,
            SimpleNamespace(get_next=lambda: next(examples, None)),
            quant_format=quantization.QuantFormat[self.form],
            activation_type=quantization.QuantType[activations],
            per_channel=True,
        )

    def tolerance(self, expected: Sequence[Sequence[Array]]) -> float:
        """What quantising did to the outputs.

        One activation that rounds the other way changes many in the next layer, so two right
        engines may differ by a good part of that.
        """
        exact = expected_outputs(self.source.fetch(), self.source.feeds())
        return max(
            float(np.abs(a - b).max() / np.abs(a).max())
            for outputs in zip(expected, exact, strict=True)
            for a, b in zip(*outputs, strict=True)
        )


QUANTISED = (
    Quantised(MODELS["minilm"], "dynamic"),
    Quantised(MODELS["minilm"], "4-bit"),
    Quantised(MODELS["mobilenetv2"], "QDQ"),
    Quantised(MODELS["mobilenetv2"], "QOperator"),
    Quantised(MODELS["resnet18"], "QOperator"),
    Quantised(MODELS["resnet50"], "QDQ"),
)


def run(options: Options) -> list[Table]:
    results: dict[int, list[Result]] = {threads: [] for threads in options.threads}
    for quantised in QUANTISED:
        model = quantised.model
        path, all_feeds = model.fetch(), model.feeds()
        expected = expected_outputs(path, all_feeds)
        tolerance = quantised.tolerance(expected)
        for threads, column in results.items():
            arguments = model.name, path, all_feeds, expected, threads, options.seconds
            column.append(time_calls(*arguments, tolerance=tolerance))
    return [comparison(with_threads("Quantised", n), column) for n, column in results.items()]
