"""A stand-in for the agents that a raylet insists on starting. It lasts as long as Ray's folder."""

import os
import time

if __name__ == "__main__":
    while os.access(os.environ["RAY_TMPDIR"], os.F_OK):
        time.sleep(0.5)
