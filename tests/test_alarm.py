import subprocess
import sys

SCRIPT = """
import re, sys, time
from raysim import alarm
alarm.record_in(sys.argv[1])
alarm.set_alarm(1)
with alarm.paused():
    time.sleep(1.2)
print("outlived the pause", flush=True)
re.match("(a+)+$", "a" * 99 + "b")
"""


def test_the_alarm_waits_for_a_pause_and_ends_code_that_holds_the_lock(tmp_path):
    (record := tmp_path / "record").touch()
    command = [sys.executable, "-c", SCRIPT, record]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "outlived the pause\n")
    assert record.stat().st_size
