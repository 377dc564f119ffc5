"""Runs leave nothing behind, in Python's memory or in the C library's."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import graft


class HeapInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def bytes_in_use():
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapInfo
    counts = mallinfo2().counts
    mapped, in_heap = counts[4], counts[7]
    return mapped + in_heap + 16 * sys.getallocatedblocks()


@pytest.mark.unsanitized
def test_a_million_runs(save):
    model = save("graph(%x: f32[n], %i: i64[]) { %y = Gather(%x, %i) return %y }")
    session = graft.InferenceSession(model)
    x, first = np.arange(8, dtype="f"), np.array(0)
    good = {"x": x, "i": first}
    converted = [{"x": form, "i": 1} for form in (x[::2], [1.0, 2.0], graft.OrtValue(x))]
    failing = [
        ({"x": x, "i": 99}, None),
        ({"x": x}, None),
        ({"x": ["text"], "i": first}, None),
        (good | {"unknown": x}, None),
        (good, graft.RunOptions(timeout=0)),
    ]

    def serve(rounds):
        failures = 0
        for _ in range(rounds):
            for feed, options in failing:
                try:
                    session.run(None, feed, options)
                except graft.Error:
                    failures += 1
            for feed in converted:
                session.run(["y"], feed, graft.RunOptions())
            for _ in range(250):
                session.run(None, good)
        assert failures == rounds * len(failing)

    serve(100)
    before, references = bytes_in_use(), sys.getrefcount(x)
    serve(4000)

    assert bytes_in_use() - before < 8 * 4000
    assert sys.getrefcount(x) == references
