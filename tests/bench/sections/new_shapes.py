"""What a call costs when the loaded model has never seen its shape."""

from statistics import fmean, median

from bench import varied
from bench.check import check_outputs, expected_outputs
from bench.engines import ENGINES
from bench.measure import ROUNDS, Result, milliseconds, wait_until_idle
from bench.models import MODELS
from bench.options import Options
from bench.report import Table, comparison, with_threads

SHAPES_PER_ROUND = 10


def _measure(name: str, threads: int) -> tuple[Result, Result]:
    """The first call's time, and the percentage by which it exceeds the next call's."""
    path, inputs = MODELS[name].fetch(), varied.ORDINARY[name]
    largest, sizes = inputs.largest(), inputs.smaller_sizes()
    sample = varied.cut(largest, sizes.pop())
    (expected,) = expected_outputs(path, [sample])

    result = Result.start(name, ENGINES)
    runs = {}
    for engine in ENGINES:
        with result.attempt(engine):
            runs[engine] = engine.load(path, threads)
            runs[engine](largest)
            check_outputs(runs[engine](sample), expected)

    pairs: dict[str, list[tuple[float, float]]] = {}
    for engine in result.turns(ENGINES, ROUNDS):
        run, done = runs[engine], pairs.setdefault(engine.name, [])
        wait_until_idle()
        run(sample)  # Brings the weights back into the caches.
        for size in sizes[len(done) :][:SHAPES_PER_ROUND]:
            feeds = varied.cut(largest, size)
            done.append((milliseconds(run, feeds), milliseconds(run, feeds)))

    excess = Result(name, result.engines)
    for engine_name, times in pairs.items():
        result.figures[engine_name] = fmean(new for new, _ in times)
        excess.figures[engine_name] = 100 * median(new / again - 1 for new, again in times)
    return result, excess


def run(options: Options) -> list[Table]:
    tables = []
    for threads in options.threads:
        times, excess = zip(*(_measure(name, threads) for name in varied.ORDINARY), strict=True)
        tables += [
            comparison(with_threads("A new shape", threads), times),
            comparison(with_threads("A new shape over a repeated one", threads), excess, "%", None),
        ]
    return tables
