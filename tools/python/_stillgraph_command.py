"""The `stillgraph` command. It is outside the package so as not to wait for NumPy's import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "stillgraph", "bin", "stillgraph")
    os.execv(program, ["stillgraph", *sys.argv[1:]])
