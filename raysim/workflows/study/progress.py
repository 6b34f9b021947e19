"""Showing how a run is going: a bar on a terminal, plain lines elsewhere, and metrics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from time import monotonic

from rich import progress as bars
from rich.console import Console

from raysim.runner.driver import Progress
from raysim.runner.metrics import exporter
from raysim.store.prints import PRINTS

SECONDS_BETWEEN_LINES = 10.0
SECONDS_BEFORE_FIRST_LINE = 3.0
"""Soon enough to explain the wait while workers compile."""


class _Caption:
    """The rate counts from the first worker's start."""

    def __init__(self) -> None:
        self._start = monotonic()

    def __call__(self, progress: Progress) -> str:
        if not progress.done and not progress.workers:
            self._start = monotonic()
            return "waiting for workers"
        if progress.is_checking:
            return "computing a few stored replications again, to see that nothing has changed"
        if not progress.done:
            return "first replications: any code that is new to a machine is compiled now, once"
        rate = progress.done / max(monotonic() - self._start, 1e-3)
        parts = [
            f"{progress.done:,}/{progress.total:,} replications",
            f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.2g}/s",
            f"{progress.failed:,} failed",
        ]
        if progress.seconds_left is not None and progress.done < progress.total:
            parts.append(f"{timedelta(seconds=round(progress.seconds_left))} left")
        if progress.is_short_of_memory:
            parts.append("fewer workers for want of memory")
        return ", ".join(parts)


@contextmanager
def display(console: Console) -> Iterator[Callable[[Progress], None]]:
    """A function to call with each new state. It decides how often to draw."""
    export = exporter()
    with _drawing(console) as draw:

        def show(progress: Progress) -> None:
            export(progress)
            draw(progress)

        yield show


def tell(progress: Progress, location: str, console: Console) -> None:
    """What there is to know of finished work."""
    if progress.has_printed:
        console.print(f"What the study printed is in {location}/{PRINTS}.")
    if progress.first_error:
        console.print(f"The first error was in {progress.first_error}")


def can_draw_bars(console: Console) -> bool:
    """In Jupyter, rich needs ipywidgets to redraw anything."""
    return find_spec("ipywidgets") is not None if console.is_jupyter else console.is_interactive


@contextmanager
def _drawing(console: Console) -> Iterator[Callable[[Progress], None]]:
    caption = _Caption()
    if can_draw_bars(console):
        columns = bars.BarColumn(20), bars.TaskProgressColumn(), "{task.description}"
        with bars.Progress(*columns, console=console, redirect_stdout=False) as bar:
            task = bar.add_task("")
            yield lambda progress: bar.update(
                task, total=progress.total, completed=progress.done, description=caption(progress)
            )
        return
    due, idle = monotonic() + SECONDS_BETWEEN_LINES, True

    def print_line(progress: Progress) -> None:
        nonlocal due, idle
        if idle and progress.workers:
            due, idle = monotonic() + SECONDS_BEFORE_FIRST_LINE, False
        text = caption(progress)
        if monotonic() >= due or 0 < progress.done == progress.total:
            console.print(text)
            due = monotonic() + SECONDS_BETWEEN_LINES

    yield print_line
