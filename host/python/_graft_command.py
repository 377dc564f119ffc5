"""Hands over to the `graft` program. This lies outside the package, which imports NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "graft", "bin", "graft")
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["graft", *sys.argv[1:]])
