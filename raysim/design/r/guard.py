"""A process that ends R when the Python process that started both is gone, even by `kill -9`.

An idle R would notice that by itself, but a busy one would not. This reads a pipe until it closes.
"""

import os
import shutil
import signal
import sys

if __name__ == "__main__":
    _, pid, scratch = sys.argv
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdin.buffer.read()
    try:
        if sys.platform == "win32":
            import subprocess

            subprocess.run(["taskkill", "/F", "/T", "/PID", pid], capture_output=True)
        else:
            os.killpg(int(pid), signal.SIGKILL)
    except OSError:
        pass
    shutil.rmtree(scratch, ignore_errors=True)
