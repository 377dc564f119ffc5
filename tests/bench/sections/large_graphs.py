"""The time to the first result of graphs with very many nodes."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.large_graphs import Graph, chain, convolutions, fan, perceptron
from bench.measure import Result, time_first_result
from bench.options import Options
from bench.report import Table, comparison, with_threads

GRAPHS = [
    (chain, 10_000),
    (chain, 100_000),
    (fan, 10_000),
    (perceptron, 3000),
    (convolutions, 3000),
]


def _measure(build: Callable[[Graph, int], None], nodes: int, threads: int) -> Result:
    graph = Graph()
    build(graph, nodes)
    name, feeds = f"{build.__name__}, {nodes:,} nodes", {"x": graph.values["x"]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        expected = [graph.save(path)]
        return time_first_result(name, path, feeds, expected, threads, limit=5 + nodes // 5000)


def run(options: Options) -> list[Table]:
    threads = max(options.threads)
    results = [_measure(build, nodes, threads) for build, nodes in GRAPHS]
    return [comparison(with_threads("First result of a large graph", threads), results)]
