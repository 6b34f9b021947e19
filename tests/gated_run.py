"""A run of the toy study that goes only as far as it is let, however slow the machine is."""

import itertools
import subprocess
import sys

from raysim.store.location import open_folder
from tests.services import raylet, wait_until

# Each replication notes the process that started its worker, and waits for a ticket.
GATE = """

def pass_gate():
    gate = Path({gate!r})
    (gate / f"seen-{{os.getppid()}}").touch()
    time.sleep(0 if (gate / "open").exists() else {pause})
    while not (gate / "open").exists():
        for ticket in gate.glob("ticket-*"):
            try:
                return ticket.unlink()
            except FileNotFoundError:
                pass
        time.sleep(0.02)
"""


class GatedRun:
    def __init__(self, toy, out, reps, pause=0.02):
        self.out = str(out)
        self.log = toy.path.with_name("driver.log")
        self.output = toy.path.with_name("driver.out")
        self.command = ["raysim", "run", str(toy.path), f"--reps={reps}", f"--out={out}"]
        self._gate = toy.path.with_name("gate")
        self._gate.mkdir()
        self._numbers = itertools.count()
        self._folder = open_folder(out)
        self._driver = None
        toy.replace("time.sleep(cell.pause)", "pass_gate()")
        toy.module.write_text(
            toy.module.read_text() + GATE.format(gate=str(self._gate), pause=pause)
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._driver:
            self.kill_driver()

    def start(self, address):
        self.launch([sys.executable, "-m", *self.command, f"--address={address}", "--format=csv"])

    def launch(self, command):
        with self.log.open("a") as log, self.output.open("a") as output:
            self._driver = subprocess.Popen(command, stdout=output, stderr=log)

    def kill_driver(self):
        self._driver.kill()
        self._driver.wait()

    def admit(self, replications):
        for _ in range(replications):
            (self._gate / f"ticket-{next(self._numbers)}").touch()

    def is_waiting(self):
        """Whether every ticket has been used."""
        assert self._driver.poll() is None, self.log.read_text()
        return not any(self._gate.glob("ticket-*"))

    def advance_until(self, condition):
        """Let one replication through at a time."""
        wait_until(lambda: condition() or self.admit(self.is_waiting()))

    def store_more(self):
        wanted = self.n_chunks() + 3
        self.advance_until(lambda: self.n_chunks() >= wanted)

    def n_chunks(self):
        return len(self._folder.names("replications/fussy"))

    def has_used(self, node):
        return (self._gate / f"seen-{raylet(node)}").exists()

    def n_nodes_used(self):
        return len(list(self._gate.glob("seen-*")))

    def finish(self):
        (self._gate / "open").touch()
        wait_until(lambda: self._driver.poll() is not None)
        assert self._driver.returncode == 0, self.log.read_text()
