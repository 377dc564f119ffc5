"""Writes the inputs that the fuzzers start from: python -m fuzz.seeds TARGET FOLDER"""

import hashlib
import io
import itertools
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from conformance import suite

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "models" / "cases"
LARGEST = 16 << 10


def onnx_cases():
    return [*suite.CASES, *(path.parent for path in CASES.glob("*/model.onnx"))]


def with_constant_operands(case):
    """Random inputs would make poor shapes and axes, and weights are packed only if constant."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in weights]
    for index, info in enumerate(inputs):
        file = case / "test_data_set_0" / f"input_{index}.pb"
        if index > 0 and info.type.HasField("tensor_type") and file.exists():
            graph.initializer.append(onnx.load_tensor(file))
            graph.initializer[-1].name = info.name
            graph.input.remove(info)
    return model.SerializeToString()


def onnx_models():
    for case in onnx_cases():
        yield (case / "model.onnx").read_bytes()
        yield with_constant_operands(case)


def onnx_files():
    yield from onnx_models()
    for case in onnx_cases():
        yield from (file.read_bytes() for file in case.glob("test_data_set_0/output_0.pb"))


def graphdefs():
    from plugins.frontends import test_tensorflow_ops as ops
    from plugins.frontends.frozen import freeze, functional, graph_of, tf

    yield from (path.read_bytes() for path in CASES.glob("*/model.pb"))
    for function, inputs, _ in ops.CASES.values():
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
        yield graph_of(function, *specs)[0].SerializeToString()
    specs = tf.TensorSpec([None, 6]), tf.TensorSpec([], tf.int32)
    flows = ops.branches, ops.growing_loop, ops.ragged_array, ops.nested_calls, ops.scans
    for form, function in itertools.product((graph_of, functional, freeze), flows):
        yield form(function, *specs)[0].SerializeToString()


def texts():
    """The graphs that the tests and the docs hold."""
    for path in [*ROOT.glob("tests/**/*_test.cpp"), *ROOT.glob("tests/**/*.py")]:
        yield from re.findall(rb'(?s)graph\([^"]*?%.*?\}(?=\s*(?:\)"|"""))', path.read_bytes())
    for path in ROOT.glob("docs/*.md"):
        yield from re.findall(rb"(?ms)^graph\(.*?^\}", path.read_bytes())


def arrays():
    dtypes = ["?", "u1", "<i2", ">i8", "<f2", ">f4", ">c8", "S3", "<U2", ">U2", ml_dtypes.bfloat16]
    shapes = [(), (3,), (2, 0), (2, 3, 2)]
    for dtype, shape, order, version in itertools.product(dtypes, shapes, "CF", (1, 2)):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), (version, 0))
        yield file.getvalue()


SOURCES = {
    "onnx": [onnx_files],
    "graphdef": [graphdefs],
    "text": [texts],
    "npy": [arrays],
    "run": [onnx_models, graphdefs, texts],
}


def main(target, folder):
    seeds = {seed for source in SOURCES[target] for seed in source() if len(seed) <= LARGEST}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        Path(folder, hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
