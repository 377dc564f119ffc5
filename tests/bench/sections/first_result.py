"""The time from a model's path to its first result, in a process that has loaded nothing."""

from collections.abc import Sequence

from bench.check import expected_outputs
from bench.engines import ENGINES, Engine
from bench.measure import Result, time_first_result
from bench.models import Model
from bench.options import Options
from bench.report import Table, comparison, with_threads


def compare_first_results(
    title: str, models: Sequence[Model], options: Options, engines: Sequence[Engine] = ENGINES
) -> list[Table]:
    results: dict[int, list[Result]] = {threads: [] for threads in options.threads}
    for model in models:
        path, feeds = model.fetch(), model.feeds()[0]
        (expected,) = expected_outputs(path, [feeds])
        for threads, column in results.items():
            column.append(time_first_result(model.name, path, feeds, expected, threads, engines))
    return [comparison(with_threads(title, n), column) for n, column in results.items()]


def run(options: Options) -> list[Table]:
    return compare_first_results("First result", options.models, options)
