"""Resident memory, each figure from a fresh process: its peak, and its growth as shapes change."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import varied
from bench.engines import ENGINES, Engine
from bench.feeds import Feeds
from bench.measure import Result
from bench.models import MODELS
from bench.options import Options
from bench.processes import in_fresh_process
from bench.report import Table, comparison, with_threads

SHAPES = 2000


def _megabytes(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def _peak(engine: Engine, path: Path, threads: int, all_feeds: list[Feeds]) -> float:
    """Beyond what the imported engine and the inputs take."""
    engine.module()
    before = _megabytes("VmRSS")
    run = engine.load(path, threads)
    for feeds in all_feeds * 2:
        run(feeds)
    return _megabytes("VmHWM") - before


def _growth(engine: Engine, path: Path, threads: int, inputs: varied.Varied) -> float:
    """Once the largest shape has run."""
    run, largest = engine.load(path, threads), inputs.largest()
    run(largest)
    before = _megabytes("VmRSS")
    for size in random.Random(0).choices(inputs.smaller_sizes(), k=SHAPES):
        run(varied.cut(largest, size))
    return _megabytes("VmRSS") - before


def _measure(name: str, threads: int, figure: Callable[..., float], inputs: Any) -> Result:
    path = MODELS[name].fetch()
    result = Result.start(name, ENGINES)
    for engine in ENGINES:
        with result.attempt(engine):
            result.figures[engine.name] = in_fresh_process(figure, engine, path, threads, inputs)
    return result


def run(options: Options) -> list[Table]:
    threads = max(options.threads)
    peaks = [_measure(model.name, threads, _peak, model.feeds()) for model in options.models]
    growths = [
        _measure(model.name, threads, _growth, varied.SMALL[model.name])
        for model in options.models
        if model.name in varied.SMALL
    ]
    return [
        comparison(with_threads("Peak memory", threads), peaks, "MB", "Least peer / Graft"),
        comparison(with_threads(f"Growth over {SHAPES:,} shapes", threads), growths, "MB", None),
    ]
