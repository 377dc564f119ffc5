"""Loads and runs models in another process, which may crash or hang."""

import multiprocessing
import os
import resource
import signal
from pathlib import Path

import numpy as np

import graft

SECONDS = 30  # Of the processor, so that a busy machine changes nothing.
MEGABYTES = 768  # As Graft counts them. The address space may grow by three times as much.
ENDLESS = "endless"  # The outcome of a loop that was stopped.


def _outcome(text, all_feeds, pipeline):
    loops = any(op in text for op in ("Loop", "While", "Scan"))
    options = graft.RunOptions(timeout=0.05 if loops else None)
    try:
        session = graft.InferenceSession(text.encode(), pipeline=pipeline, threads=1)
    except graft.Error as error:
        return str(error)
    for feeds in all_feeds:
        try:
            results = session.run(None, feeds, options)
            outcome = [(x.dtype, x.shape) for x in results if isinstance(x, np.ndarray)]
        except graft.RunStopped:
            outcome = ENDLESS
        except graft.Error as error:
            outcome = str(error)
    return outcome


def _serve(pipe):
    os.environ["GRAFT_MEMORY_LIMIT_MB"] = str(MEGABYTES)
    if "LD_PRELOAD" not in os.environ:  # A sanitizer needs far more address space.
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        limit = pages * resource.getpagesize() + (3 * MEGABYTES << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    while True:
        task = pipe.recv()
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        pipe.send(_outcome(*task))


class Worker:
    def __enter__(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "ml_dtypes"])
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=[theirs])
        self._process.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    def outcome(self, text, all_feeds, pipeline):
        """For the last feeds: the types of the results, an error's message, or an exit status."""
        self._pipe.send((text, all_feeds, pipeline))
        try:
            if self._pipe.poll(20 * SECONDS):
                return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
        self.__exit__()
        status = self._process.exitcode
        self.__enter__()
        return status
