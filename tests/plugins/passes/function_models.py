"""Models of one op that expand-functions rewrites."""

import json
import subprocess

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from plugins.frontends.onnx_models import load, model_of, run_in_onnxruntime

RNG = np.random.default_rng(0)


def values(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


class Call:
    """`op` on some arrays, of which None is an omitted input. `outputs` has x for a wanted one."""

    def __init__(self, op, *inputs, outputs="x", opset=24, **attributes):
        self.opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        domain, _, name = op.rpartition(".")
        self.feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
        self.node = helper.make_node(
            name,
            ["" if x is None else f"x{i}" for i, x in enumerate(inputs)],
            [f"y{i}" if mark == "x" else "" for i, mark in enumerate(outputs)],
            domain=domain,
            **attributes,
        )

    def model(self, known="shapes"):
        """What the model declares of its inputs: "values", "shapes", "ranks" or "types"."""
        outputs = filter(None, self.node.output)
        if known == "values":
            weights = [numpy_helper.from_array(x, name) for name, x in self.feeds.items()]
            model = model_of([self.node], {}, outputs, initializer=weights)
        else:
            model = model_of([self.node], self.feeds, outputs)
        for info in model.graph.input:
            for dim in info.type.tensor_type.shape.dim if known == "ranks" else ():
                dim.Clear()
            if known == "types":
                info.type.tensor_type.ClearField("shape")
        del model.opset_import[:]
        model.opset_import.extend(self.opsets)
        return model

    def run(self, known="shapes", pipeline="default"):
        session = load(self.model(known), pipeline=pipeline)
        return session.run(None, {} if known == "values" else self.feeds)

    def expected(self):
        """By ONNX Runtime, or by ONNX's reference for the opsets that it does not load."""
        if self.opsets[0].version > 28:
            return ReferenceEvaluator(self.model()).run(None, self.feeds)
        return run_in_onnxruntime(self.model(), self.feeds)

    def check(self, expected=None, known=("values", "shapes", "ranks")):
        expected = expected or self.expected()
        for level in known:
            for pipeline in ("default", "reference"):
                for ours, theirs in zip(self.run(level, pipeline), expected, strict=True):
                    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-6, strict=True)

    def executors(self, folder):
        """The executor of each op after the default pipeline."""
        path = folder / "model.onnx"
        path.write_bytes(self.model().SerializeToString())
        report = subprocess.check_output(["graft", "inspect", "--json", path])
        return {node["op"]: node["executor"] for node in json.loads(report)["nodes"]}
