"""The time of one call to a loaded model."""

from collections.abc import Sequence

from bench.check import expected_outputs
from bench.engines import ENGINES, Engine
from bench.measure import Result, time_calls
from bench.models import Model
from bench.options import Options
from bench.report import Table, comparison, with_threads


def compare_calls(
    title: str, models: Sequence[Model], options: Options, engines: Sequence[Engine] = ENGINES
) -> list[Table]:
    """A table for each thread count, of ONNX models."""
    results: dict[int, list[Result]] = {threads: [] for threads in options.threads}
    for model in models:
        path, all_feeds = model.fetch(), model.feeds()
        expected = expected_outputs(path, all_feeds)
        for threads, column in results.items():
            column.append(
                time_calls(model.name, path, all_feeds, expected, threads, options.seconds, engines)
            )
    return [comparison(with_threads(title, n), column) for n, column in results.items()]


def run(options: Options) -> list[Table]:
    return compare_calls("One call", options.models, options)
