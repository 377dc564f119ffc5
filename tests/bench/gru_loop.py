"""A greedy GRU decoder as an ONNX Loop: many tiny nodes, and a value that grows."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 64
VOCABULARY = 128


def _weights() -> list[onnx.TensorProto]:
    rng = np.random.default_rng(0)
    # This scale keeps the tokens varied, yet lets rounding errors in the state die out.
    scale = WIDTH**-0.5
    tensors = {
        "embedding": rng.normal(0, 1, (VOCABULARY, WIDTH)),
        "input_weight": rng.normal(0, scale, (3 * WIDTH, WIDTH)),
        "input_bias": rng.normal(0, 0.1, 3 * WIDTH),
        "state_weight": rng.normal(0, scale, (3 * WIDTH, WIDTH)),
        "state_bias": rng.normal(0, 0.1, 3 * WIDTH),
        "output_weight": rng.normal(0, scale, (VOCABULARY, WIDTH)),
        "output_bias": rng.normal(0, 0.1, VOCABULARY),
    }
    return [numpy_helper.from_array(v.astype(np.float32), name) for name, v in tensors.items()]


def _step() -> onnx.GraphProto:
    """r = sigmoid(xr + hr), z = sigmoid(xz + hz), n = tanh(xn + r hn), h' = n + z (h - n)."""
    node, value = helper.make_node, helper.make_tensor_value_info
    nodes = [
        node("Gather", ["embedding", "token"], ["x"]),
        node("Gemm", ["x", "input_weight", "input_bias"], ["x_gates"], transB=1),
        node("Gemm", ["h", "state_weight", "state_bias"], ["h_gates"], transB=1),
        node("Split", ["x_gates"], ["xr", "xz", "xn"], axis=1),
        node("Split", ["h_gates"], ["hr", "hz", "hn"], axis=1),
        node("Add", ["xr", "hr"], ["r_sum"]),
        node("Sigmoid", ["r_sum"], ["r"]),
        node("Add", ["xz", "hz"], ["z_sum"]),
        node("Sigmoid", ["z_sum"], ["z"]),
        node("Mul", ["r", "hn"], ["reset"]),
        node("Add", ["xn", "reset"], ["n_sum"]),
        node("Tanh", ["n_sum"], ["n"]),
        node("Sub", ["h", "n"], ["change"]),
        node("Mul", ["z", "change"], ["kept"]),
        node("Add", ["n", "kept"], ["next_h"]),
        node("Gemm", ["next_h", "output_weight", "output_bias"], ["logits"], transB=1),
        node("ArgMax", ["logits"], ["next_token"], axis=1, keepdims=0),
        node("Concat", ["history", "next_token"], ["next_history"], axis=0),
        node("Identity", ["go"], ["next_go"]),
    ]

    def carried(prefix: str) -> list[onnx.ValueInfoProto]:
        return [
            value(f"{prefix}go", TensorProto.BOOL, []),
            value(f"{prefix}token", TensorProto.INT64, [1]),
            value(f"{prefix}h", TensorProto.FLOAT, [1, WIDTH]),
            value(f"{prefix}history", TensorProto.INT64, [None]),
        ]

    inputs = [value("iteration", TensorProto.INT64, []), *carried("")]
    return helper.make_graph(nodes, "step", inputs, carried("next_"))


def build(target: Path) -> None:
    value = helper.make_tensor_value_info
    loop = helper.make_node(
        "Loop",
        ["steps", "true", "start", "state", "start"],
        ["last_token", "last_state", "tokens"],
        body=_step(),
    )
    graph = helper.make_graph(
        [loop],
        "greedy_gru_decoder",
        inputs=[
            value("steps", TensorProto.INT64, []),
            value("start", TensorProto.INT64, [1]),
            value("state", TensorProto.FLOAT, [1, WIDTH]),
        ],
        outputs=[
            value("tokens", TensorProto.INT64, ["length"]),
            value("last_state", TensorProto.FLOAT, [1, WIDTH]),
        ],
        initializer=[*_weights(), numpy_helper.from_array(np.array(True), "true")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model)
    onnx.save(model, target)
