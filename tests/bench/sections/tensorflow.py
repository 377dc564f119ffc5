"""GraphDefs, beside TensorFlow."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench import engines, feeds
from bench.feeds import Feeds
from bench.measure import Result, time_calls
from bench.models import Exported, Model
from bench.options import Options
from bench.processes import in_fresh_process
from bench.report import Table, comparison, with_threads


def _picture() -> list[Feeds]:
    return [{"x0": feeds.pictures()["input"].transpose(0, 2, 3, 1).copy()}]


def _series(*shape: int) -> list[Feeds]:
    return [{"x0": np.random.default_rng(0).normal(0, 1, shape).astype(np.float32)}]


_MODELS = [
    Model(name, Exported(function, argument, "tensorflow_models"), inputs, suffix=".pb")
    for name, function, argument, inputs in (
        ("keras-mobilenetv2", "frozen_cnn", "MobileNetV2", _picture),
        ("keras-resnet50", "frozen_cnn", "ResNet50", _picture),
        ("keras-lstm", "frozen_rnn", "LSTM", partial(_series, 1, 100, 64)),
        ("keras-gru", "frozen_rnn", "GRU", partial(_series, 1, 100, 64)),
        ("lstm-loop", "loop_with_tensor_arrays", 64, partial(_series, 100, 4, 64)),
    )
]


@dataclass(frozen=True)
class _Case:
    name: str
    path: Path
    feeds: Feeds
    outputs: list[str]


def _from_folder(folder: Path) -> _Case:
    inputs, outputs = (
        feeds.from_data_set(folder / "test_data_set_0", role) for role in ("input", "output")
    )
    return _Case(folder.name, folder / "model.pb", inputs, list(outputs))


def _measure(cases: list[_Case], threads: int, seconds: float) -> list[Result]:
    results = []
    for case in cases:
        pair = engines.for_graph_def(case.outputs)
        expected = [pair[-1].load(case.path, threads)(case.feeds)]
        results.append(
            time_calls(case.name, case.path, [case.feeds], expected, threads, seconds, pair)
        )
    return results


def run(options: Options) -> list[Table]:
    cases = [_Case(model.name, model.fetch(), model.feeds()[0], ["y"]) for model in _MODELS]
    cases += map(_from_folder, options.cases)
    # TensorFlow's first session fixes the threads of its whole process.
    return [
        comparison(
            with_threads("One call of a GraphDef", threads),
            in_fresh_process(_measure, cases, threads, options.seconds),
        )
        for threads in options.threads
    ]
