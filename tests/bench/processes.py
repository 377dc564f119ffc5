"""Work in a process of its own: one that has loaded nothing yet, and that can be stopped."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")


class RemoteError(Exception):
    """An error of another process, as text, because few can be pickled."""


def describe(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, RemoteError) else f"{type(error).__name__}: {text}"


def _serve(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    # Exporters print whole graphs, some of them from C++.
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    try:
        pipe.send((function(*arguments), None))
    except ImportError as error:
        pipe.send((None, error))
    except Exception as error:  # noqa: BLE001
        pipe.send((None, RemoteError(describe(error))))


def in_fresh_process(function: Callable[..., T], *arguments: Any, limit: float | None = None) -> T:
    """Calls the function there, with its output hidden. `limit` is in seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(theirs, function, arguments))
    process.start()
    theirs.close()
    try:
        if not ours.poll(limit):
            raise TimeoutError(f"stopped after {limit} s")
        result: T
        result, error = ours.recv()
    except EOFError:
        raise RuntimeError("the process died") from None
    finally:
        process.kill()
        process.join()
    if error:
        raise error
    return result
