import io

from rich.console import Console

from raysim.runner.driver import Progress
from raysim.workflows.study import progress


def test_a_log_soon_says_that_workers_are_compiling(monkeypatch):
    now, log = [0.0], io.StringIO()
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    monkeypatch.setattr(progress, "exporter", lambda: lambda _: None)
    with progress.display(Console(file=log, force_interactive=False)) as show:
        for now[0] in (0.0, 1.0, 4.0, 5.0):
            show(Progress(100, workers=1))
    assert log.getvalue().count("compiled") == 1
