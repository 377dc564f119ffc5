"""The results as Markdown and as JSON."""

import json
import os
import platform
import re
import textwrap
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean

from bench.engines import ENGINES, GRAFT, PEERS
from bench.measure import Result
from bench.models import HEADLINE

_HEADLINE_NAMES = {model.name for model in HEADLINE}
_FIGURES = {"ms": "one call", "first_result_ms": "from the path to the first result"}


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    match = re.search(r"^model name\s*: (.+)$", text, re.MULTILINE)
    return match[1] if match else platform.machine()


def _setup() -> dict[str, str]:
    return {
        "CPU": f"{_cpu_name()} ({os.cpu_count()} logical cores)",
        "Python": platform.python_version(),
        **{engine.name: engine.version() for engine in ENGINES},
    }


def _figure(result: Result, engine: str, figure: str) -> float | None:
    timing = result.timings.get(engine)
    return getattr(timing, figure) if timing else None


def _speed_up(result: Result, figure: str) -> float | None:
    """Graft's speed over the faster peer's."""
    ours = _figure(result, GRAFT.name, figure)
    theirs = [ms for peer in PEERS if (ms := _figure(result, peer.name, figure))]
    return min(theirs) / ours if ours and theirs else None


def _mean_speed_up(results: list[Result], figure: str) -> float | None:
    """None if any model is missing: a failure must not improve the mean."""
    ratios = [ratio for result in results if (ratio := _speed_up(result, figure))]
    return geometric_mean(ratios) if ratios and len(ratios) == len(results) else None


def _ms(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _ratio(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}x"


def _model_row(result: Result, figure: str) -> list[str]:
    times = [_ms(_figure(result, engine.name, figure)) for engine in ENGINES]
    return [result.model, *times, _ratio(_speed_up(result, figure))]


def _table(results: list[Result], figure: str) -> str:
    headline = [result for result in results if result.model in _HEADLINE_NAMES]
    wider = [result for result in results if result.model not in _HEADLINE_NAMES]
    rows = [["Model", *(f"{engine.name}, ms" for engine in ENGINES), "Speed-up"]]
    rows += [_model_row(result, figure) for result in headline]
    if headline:
        mean = _ratio(_mean_speed_up(headline, figure))
        rows.append([f"**Geometric mean of {len(headline)}**", *[""] * len(ENGINES), mean])
    rows += [_model_row(result, figure) for result in wider]

    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    cells = ([name.ljust(first), *map(str.rjust, values, rest)] for name, *values in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _by_threads(results: list[Result]) -> dict[int, list[Result]]:
    groups: dict[int, list[Result]] = {}
    for result in results:
        groups.setdefault(result.threads, []).append(result)
    return groups


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def to_markdown(results: list[Result]) -> str:
    blocks = [
        "\n".join(f"- {name}: {value}" for name, value in _setup().items()),
        "float32, batch 1, through Python. The speed-up is Graft's over the faster peer.",
    ]
    for figure, title in _FIGURES.items():
        for threads, group in _by_threads(results).items():
            blocks += [f"### {_threads(threads)}: {title}", _table(group, figure)]
    failures = [
        f"- {engine}, {result.model}, {_threads(result.threads)}: {textwrap.shorten(why, 300)}"
        for result in results
        for engine, why in result.failures.items()
    ]
    if failures:
        blocks += ["### Not timed", "\n".join(failures)]
    return "\n\n".join(blocks)


def to_json(results: list[Result]) -> str:
    headline = _by_threads([result for result in results if result.model in _HEADLINE_NAMES])
    document = {
        "setup": _setup(),
        "results": [
            {**asdict(result), "speed_up": {key: _speed_up(result, key) for key in _FIGURES}}
            for result in results
        ],
        "geometric_mean_speed_up": [
            {"threads": threads, **{key: _mean_speed_up(group, key) for key in _FIGURES}}
            for threads, group in headline.items()
        ],
    }
    return json.dumps(document, indent=2) + "\n"
