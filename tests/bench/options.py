"""What the command line asks of every section."""

from dataclasses import dataclass
from pathlib import Path

from bench.models import Model


@dataclass(frozen=True)
class Options:
    models: list[Model]
    threads: list[int]
    seconds: float  # For each engine, on each model and thread count.
    cases: list[Path]
    match: str = ""  # A pattern for the names of the single ops.
