"""Checks every engine on one model, then measures them in turns."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from bench.check import TOLERANCE, check_outputs
from bench.engines import ENGINES, Engine, Run
from bench.feeds import Array, Feeds
from bench.processes import describe, in_fresh_process

# Engines take turns, so that a slow spell of the machine falls on all of them alike.
ROUNDS = 6
LOADS = 3
WARM_UP_SECONDS = 0.03


@dataclass
class Result:
    """One model's figure in each engine, or why there is none."""

    name: str
    engines: list[str]
    figures: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @classmethod
    def start(cls, name: str, engines: Sequence[Engine]) -> "Result":
        print(f"measuring {name}", file=sys.stderr)
        return cls(name, [engine.name for engine in engines])

    @contextmanager
    def attempt(self, engine: Engine) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - the engines share no exception type.
            self.failures[engine.name] = describe(error)
            self.figures.pop(engine.name, None)

    def turns(self, engines: Sequence[Engine], rounds: int) -> Iterator[Engine]:
        """Skips those that failed. The order alternates, so that none always follows another."""
        for index in range(rounds):
            order = reversed(engines) if index % 2 else engines
            yield from (engine for engine in order if engine.name not in self.failures)


def wait_until_idle() -> None:
    """Lets the last engine's workers stop spinning, or they would take the next one's cores."""
    nap = 0.02
    for _ in range(25):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def milliseconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return 1e3 * (time.perf_counter() - start)


class _Trial:
    """One loaded model, and the times of its calls for each shape."""

    def __init__(self, run: Run, all_feeds: Sequence[Feeds]) -> None:
        self._run = run
        # Its own copy: an engine that works on its inputs in place must not affect the others.
        self._feeds = [{name: x.copy() for name, x in feeds.items()} for feeds in all_feeds]
        self._calls: list[list[float]] = [[] for _ in all_feeds]

    def check(self, expected: Sequence[Sequence[Array]], tolerance: float) -> None:
        for feeds, outputs in zip(self._feeds, expected, strict=True):
            check_outputs(self._run(feeds), outputs, tolerance)

    def sample(self, seconds: float) -> None:
        wait_until_idle()
        # A long call is its own warm-up.
        if not self._calls[0] or self.ms() < 1e3 * WARM_UP_SECONDS:
            self._rotate(WARM_UP_SECONDS, [[] for _ in self._feeds])
        self._rotate(seconds, self._calls)

    def ms(self) -> float:
        return fmean(map(median, self._calls))

    def _rotate(self, seconds: float, samples: list[list[float]]) -> None:
        """Sends every shape in turn, at least once, until the time is up."""
        deadline = time.perf_counter() + seconds
        while True:
            for feeds, calls in zip(self._feeds, samples, strict=True):
                calls.append(milliseconds(self._run, feeds))
            if time.perf_counter() >= deadline:
                return


def time_calls(
    name: str,
    path: Path,
    all_feeds: Sequence[Feeds],
    expected: Sequence[Sequence[Array]],
    threads: int,
    seconds: float,
    engines: Sequence[Engine] = ENGINES,
    tolerance: float = TOLERANCE,
) -> Result:
    """The mean of the shapes' median times, in milliseconds."""
    result = Result.start(name, engines)
    trials = {}
    for engine in engines:
        with result.attempt(engine):
            trials[engine] = _Trial(engine.load(path, threads), all_feeds)
            trials[engine].check(expected, tolerance)
    for engine in result.turns(engines, ROUNDS):
        trials[engine].sample(seconds / ROUNDS)
    for engine in result.turns(engines, 1):
        with result.attempt(engine):
            # Again, because a repeated shape takes a different path from a new one.
            trials[engine].check(expected, tolerance)
            result.figures[engine.name] = trials[engine].ms()
    return result


def _first_result(
    engine: Engine, path: Path, threads: int, feeds: Feeds, expected: Sequence[Array]
) -> float:
    engine.module()  # Importing it is not timed.
    wait_until_idle()
    start = time.perf_counter()
    run = engine.load(path, threads)
    outputs = run(feeds)
    elapsed = time.perf_counter() - start
    check_outputs(outputs, expected)
    return 1e3 * elapsed


def time_first_result(
    name: str,
    path: Path,
    feeds: Feeds,
    expected: Sequence[Array],
    threads: int,
    engines: Sequence[Engine] = ENGINES,
    limit: float | None = None,
) -> Result:
    """The median over fresh processes, in milliseconds. A load of over 2 s is not repeated."""
    result = Result.start(name, engines)
    samples: dict[Engine, list[float]] = {engine: [] for engine in engines}
    for engine in result.turns(engines, LOADS):
        if result.figures.get(engine.name, 0) < 2000:
            with result.attempt(engine):
                arguments = engine, path, threads, feeds, expected
                samples[engine].append(in_fresh_process(_first_result, *arguments, limit=limit))
                result.figures[engine.name] = median(samples[engine])
    return result
