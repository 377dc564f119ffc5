"""Checks every engine on one model, then times them in turns."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from bench.check import check_outputs
from bench.engines import ENGINES, Engine, Run
from bench.feeds import Array, Feeds

# Engines take turns, so that a slow spell of the machine falls on all of them alike.
ROUNDS = 6
LOADS = 3
WARM_UP_SECONDS = 0.03


@dataclass(frozen=True)
class Timing:
    ms: float
    ms_by_shape: list[float]
    first_result_ms: float


@dataclass
class Result:
    """Each engine's name is in either `timings` or `failures`."""

    model: str
    threads: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def _wait_until_idle() -> None:
    """Lets the last engine's workers stop spinning, or they would take the next one's cores."""
    nap = 0.02
    for _ in range(25):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


class _Trial:
    """One engine with one loaded model, and its samples in seconds."""

    def __init__(self, engine: Engine, path: Path, threads: int, all_feeds: list[Feeds]) -> None:
        self.engine = engine
        self._path = path
        self._threads = threads
        # Its own copy: an engine that works on its inputs in place must not affect the others.
        self._feeds = [{name: x.copy() for name, x in feeds.items()} for feeds in all_feeds]
        self._run: Run = engine.load(path, threads)
        self._calls: list[list[float]] = [[] for _ in all_feeds]
        self._loads: list[float] = []

    def check(self, expected: list[Sequence[Array]]) -> None:
        for feeds, outputs in zip(self._feeds, expected, strict=True):
            check_outputs(self._run(feeds), outputs)

    def time_first_result(self) -> None:
        _wait_until_idle()
        start = time.perf_counter()
        run = self.engine.load(self._path, self._threads)
        run(self._feeds[0])
        self._loads.append(time.perf_counter() - start)

    def time_calls(self, seconds: float) -> None:
        _wait_until_idle()
        self._rotate(WARM_UP_SECONDS, [[] for _ in self._feeds])
        self._rotate(seconds, self._calls)

    def timing(self) -> Timing:
        by_shape = [1e3 * median(calls) for calls in self._calls]
        return Timing(fmean(by_shape), by_shape, 1e3 * median(self._loads))

    def _rotate(self, seconds: float, samples: list[list[float]]) -> None:
        """Sends every shape in turn, at least once, until the time is up."""
        run, clock = self._run, time.perf_counter
        deadline = clock() + seconds
        while True:
            for feeds, calls in zip(self._feeds, samples, strict=True):
                start = clock()
                run(feeds)
                calls.append(clock() - start)
            if clock() >= deadline:
                return


def _turns(trials: list[_Trial], rounds: int) -> Iterator[_Trial]:
    """Alternates the order, so that no engine always follows the same one."""
    for index in range(rounds):
        yield from reversed(trials) if index % 2 else trials


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def measure(
    path: Path,
    all_feeds: list[Feeds],
    expected: list[Sequence[Array]],
    threads: int,
    seconds: float,
) -> Result:
    result = Result(path.stem, threads)
    trials = []
    for engine in ENGINES:
        try:
            trial = _Trial(engine, path, threads, all_feeds)
            trial.check(expected)
            trials.append(trial)
        except Exception as error:  # noqa: BLE001 - the engines share no exception type.
            result.failures[engine.name] = _describe(error)

    for trial in _turns(trials, ROUNDS):
        trial.time_calls(seconds / ROUNDS)
    for trial in _turns(trials, LOADS):
        trial.time_first_result()

    for trial in trials:
        try:
            # Again, because a repeated shape takes a different path from a new one.
            trial.check(expected)
            result.timings[trial.engine.name] = trial.timing()
        except Exception as error:  # noqa: BLE001
            result.failures[trial.engine.name] = _describe(error)
    return result
