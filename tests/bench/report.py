"""Tables of results, as Markdown and as JSON."""

import json
import os
import platform
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

from bench.engines import ENGINES, GRAFT, pipeline
from bench.measure import Result

Cell = str | float | None
SPEED_UP = "Speed-up"


@dataclass(frozen=True)
class Failure:
    """One of Graft's makes the benchmark fail."""

    engine: str
    name: str
    why: str


@dataclass(frozen=True)
class Table:
    """Each row starts with its name. Integers print whole, and floats to three digits."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    failures: list[Failure] = field(default_factory=list)


def with_threads(title: str, threads: int) -> str:
    return f"{title}, {threads} thread{'s' * (threads != 1)}"


def failures_of(results: Sequence[Result]) -> list[Failure]:
    return [
        Failure(engine, result.name, why)
        for result in results
        for engine, why in result.failures.items()
    ]


def _speed_up(result: Result) -> float | None:
    theirs = [figure for engine, figure in result.figures.items() if engine != GRAFT.name]
    ours = result.figures.get(GRAFT.name)
    return min(theirs) / ours if ours and theirs else None


def comparison(
    title: str, results: Sequence[Result], unit: str = "ms", ratio: str | None = SPEED_UP
) -> Table:
    """A column for each engine, and the least of the peers' figures over Graft's."""
    engines = dict.fromkeys(name for r in results for name in (GRAFT.name, *r.engines))
    header = ["Model", *(f"{engine}, {unit}" for engine in engines)]
    rows: list[list[Cell]] = [[r.name, *map(r.figures.get, engines)] for r in results]
    if ratio:
        header.append(ratio)
        for row, result in zip(rows, results, strict=True):
            row.append(_speed_up(result))
        ratios = list(map(_speed_up, results))
        if len(ratios) > 1:
            # A failure must not improve the mean.
            mean = geometric_mean(filter(None, ratios)) if all(ratios) else None
            rows.append([f"**Geometric mean of {len(ratios)}**", *[""] * len(engines), mean])
    return Table(title, header, rows, failures_of(results))


def _setup() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    match = re.search(r"^model name\s*: (.+)$", text, re.MULTILINE)
    return {
        "CPU": f"{match[1] if match else platform.machine()} ({os.cpu_count()} logical cores)",
        "Python": platform.python_version(),
        **{engine.name: engine.version() for engine in ENGINES},
        "Graft's pipeline": pipeline(),
    }


def _text(cell: Cell, column: str) -> str:
    if not isinstance(cell, float):
        return "n/a" if cell is None else str(cell)
    if column == SPEED_UP:
        return f"{cell:.2f}\N{MULTIPLICATION SIGN}"
    return f"{cell:.0f}" if cell >= 99.95 else f"{cell:#.3g}"


def _markdown(table: Table) -> str:
    rows = [table.header, *(list(map(_text, row, table.header)) for row in table.rows)]
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    cells = ([name.ljust(first), *map(str.rjust, values, rest)] for name, *values in rows)
    notes = (f"- {f.engine}, {f.name}: {textwrap.shorten(f.why, 300)}" for f in table.failures)
    blocks = [
        f"### {table.title}",
        "\n".join(f"| {' | '.join(row)} |" for row in cells),
        "\n".join(notes),
    ]
    return "\n\n".join(filter(None, blocks))


def to_markdown(tables: Sequence[Table]) -> str:
    setup = "\n".join(f"- {name}: {value}" for name, value in _setup().items())
    method = "Through Python. A speed-up is Graft's over the fastest peer."
    return "\n\n".join([setup, method, *map(_markdown, tables)])


def to_json(tables: Sequence[Table]) -> str:
    return json.dumps({"setup": _setup(), "tables": list(map(asdict, tables))}, indent=2) + "\n"
