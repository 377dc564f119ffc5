"""Ending a run early: Ctrl-C, `terminate`, `timeout` and the interpreter's exit."""

import os
import signal
import subprocess
import sys
import threading
from concurrent import futures
from contextlib import contextmanager

import numpy as np
import pytest

import graft

COUNTER = """
    graph(%trips: i64[], %x: i64[]) {
      %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %b = Max(%a, %i)
        return %go, %b
      }
      return %y
    }"""
ENDLESS = {"trips": 2**62, "x": 0}


@pytest.fixture
def counter(save):
    """A loop, which must still work after the test."""
    session = graft.InferenceSession(save(COUNTER))
    yield session
    assert session.run(None, {"trips": 1000, "x": 0}) == [999]


@contextmanager
def ctrl_c_soon(handler=signal.default_int_handler):
    before = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_loop(counter):
    with pytest.raises(KeyboardInterrupt), ctrl_c_soon():
        counter.run(None, ENDLESS)


@pytest.mark.unsanitized
def test_ctrl_c_ends_a_model_with_no_loop(save):
    # Minutes of work.
    steps = "\n".join(f"%x{i + 1} = MatMul(%x{i}, %x{i})" for i in range(3000))
    session = graft.InferenceSession(save(f"graph(%x0: f32[n,n]) {{ {steps} return %x3000 }}"))

    with pytest.raises(KeyboardInterrupt) as raised, ctrl_c_soon():
        session.run(None, {"x0": np.eye(1500, dtype="f")}, graft.RunOptions(timeout=30))

    assert raised.value.__context__ is None
    np.testing.assert_array_equal(session.run(None, {"x0": np.eye(2, dtype="f")}), [np.eye(2)])


def test_a_handler_that_raises_nothing_lets_the_run_go_on(counter):
    options = graft.RunOptions()

    def handler(*_):
        assert counter.run(None, {"trips": 5, "x": 0}) == [4]
        options.terminate = True

    with pytest.raises(graft.RunStopped, match="cancelled"), ctrl_c_soon(handler):
        counter.run(None, ENDLESS, options)


def test_terminate_ends_the_runs_that_share_it_until_it_is_cleared(counter):
    options = graft.RunOptions()
    with futures.ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(counter.run, None, ENDLESS, options) for _ in range(2)]
        with pytest.raises(futures.TimeoutError):
            runs[0].result(0.05)
        options.terminate = True
        assert [type(run.exception()) for run in runs] == [graft.RunStopped] * 2

    with pytest.raises(graft.RunStopped):
        counter.run(None, {"trips": 2, "x": 0}, options)
    options.terminate = False
    assert counter.run(None, {"trips": 2, "x": 0}, options) == [1]


def test_timeout(counter):
    options = graft.RunOptions(timeout=0.01)
    with pytest.raises(graft.RunStopped, match="deadline"):
        counter.run(None, ENDLESS, options)
    for options.timeout in (None, 600, float("inf")):
        assert counter.run(None, {"trips": 2, "x": 0}, options) == [1]


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_timeout_is_seconds(timeout):
    with pytest.raises(graft.Error, match="timeout is"):
        graft.RunOptions(timeout=timeout)


def test_other_options_are_not_ignored(counter):
    with pytest.raises(graft.Error, match=r"run_options is a graft\.RunOptions"):
        counter.run(None, ENDLESS, {"timeout": 1})


def test_python_exits_while_daemon_threads_work(save):
    script = f"""
import sys, threading, time, graft, numpy
counter, echo = map(graft.InferenceSession, sys.argv[1:])
transposed = numpy.zeros((500, 500), "f").T
def repeat(job):
    while True:
        job()
for job in [
    lambda: counter.run(None, {ENDLESS}),
    lambda: echo.run(None, dict(x=transposed)),
    lambda: graft.InferenceSession(sys.argv[1]),
]:
    threading.Thread(target=repeat, args=[job], daemon=True).start()
time.sleep(0.1)
"""
    command = [sys.executable, "-c", script, save(COUNTER), save("graph(%x: f32) { return %x }")]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (process.returncode, process.stderr) == (0, "")
