"""What must hold of any file that `graft opt` writes."""

from collections import Counter

import onnx
import onnxruntime


def ops_of(graph):
    ops = Counter(node.op_type for node in graph.node if node.op_type != "Constant")
    for node in graph.node:
        for attribute in node.attribute:
            ops += ops_of(attribute.g)
    return ops


def run_in_onnxruntime(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def check(path):
    onnx.checker.check_model(path, full_check=True)
