"""The time from a model's path to its first result, in a process that has loaded nothing."""

from bench.check import expected_outputs
from bench.measure import Result, time_first_result
from bench.options import Options
from bench.report import Table, comparison, with_threads


def run(options: Options) -> list[Table]:
    results: dict[int, list[Result]] = {threads: [] for threads in options.threads}
    for model in options.models:
        path, feeds = model.fetch(), model.feeds()[0]
        (expected,) = expected_outputs(path, [feeds])
        for threads, column in results.items():
            column.append(time_first_result(model.name, path, feeds, expected, threads))
    return [comparison(with_threads("First result", n), column) for n, column in results.items()]
