"""Graphs of very many small nodes. Each is computed with NumPy as it is built."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.feeds import Array

WIDTH = 16

_FORMULAS: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Conv": lambda x, w: np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0]),
    "MatMul": np.matmul,
    "Mul": np.multiply,
    "Sum": lambda *terms: reduce(np.add, terms),
    "Tanh": np.tanh,
    "Transpose": lambda x, perm: x.transpose(perm),
}


class Graph:
    """From the input "x" to the output of the last node."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self.values: dict[str, Array] = {"x": self._random((1, WIDTH, 2, WIDTH), 1)}

    def _random(self, shape: tuple[int, ...], scale: float) -> Array:
        return self._rng.normal(0, scale, shape).astype(np.float32)

    def _name(self, array: Array) -> str:
        name = f"v{len(self.values)}"
        self.values[name] = array
        return name

    def constant(self, *shape: int) -> str:
        # Small enough that rounding errors die out along a chain.
        array = self._random(shape, 0.5 * WIDTH**-0.5)
        name = self._name(array)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self._name(_FORMULAS[op](*map(self.values.get, inputs), **attributes))
        self._nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def save(self, target: Path) -> Array:
        """Returns the output."""
        y = self._nodes[-1].output[0]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, self.values[name].shape)]
            for name in ("x", y)
        )
        graph = helper.make_graph(self._nodes, "large", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), target)
        return self.values[y]


def chain(graph: Graph, nodes: int) -> None:
    y = "x"
    for _ in range(nodes // 4):
        bent = graph.add("Tanh", graph.add("Transpose", y, perm=[0, 2, 3, 1]))
        y = graph.add("Add", graph.add("Transpose", bent, perm=[0, 3, 1, 2]), "x")


def fan(graph: Graph, nodes: int) -> None:
    """Every other node reads the input, and one reads all the rest."""
    terms = [graph.add("Mul", "x", graph.constant(WIDTH)) for _ in range(nodes // 2)]
    graph.add("Sum", *(graph.add("Tanh", term) for term in terms))


def perceptron(graph: Graph, nodes: int) -> None:
    y = "x"
    for _ in range(nodes // 3):
        product = graph.add("MatMul", y, graph.constant(WIDTH, WIDTH))
        y = graph.add("Tanh", graph.add("Add", product, graph.constant(WIDTH)))


def convolutions(graph: Graph, nodes: int) -> None:
    y = "x"
    for _ in range(nodes // 3):
        mixed = graph.add("Conv", y, graph.constant(WIDTH, WIDTH, 1, 1))
        y = graph.add("Tanh", graph.add("Add", mixed, "x"))
