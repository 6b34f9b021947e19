"""`raysim.compare`: from responses and an item map to a verdict."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from raysim.errors import RaysimError
from raysim.irt.model.item_types import item_type
from raysim.irt.vocabulary import StructureName
from raysim.runner.cluster import connect, has_cluster
from raysim.tables.background import Background
from raysim.tables.layout import Layout, as_tuple
from raysim.workflows.compare.candidates import candidates, subscore_model
from raysim.workflows.compare.comparison import REPORT, Comparison, assemble, check_folder
from raysim.workflows.compare.dispatch import compute_here, dispatch, is_small, tasks
from raysim.workflows.compare.persons import read_persons
from raysim.workflows.compare.worker import Job, Outcome, Task
from raysim.workflows.fit.calibration import MIXED
from raysim.workflows.fit.inputs import Map, Table, item_sets
from raysim.workflows.study.progress import can_draw_bars


def compare(
    data: Table,
    *,
    items: Map,
    groups: Sequence[str] = (),
    weight: str | None = None,
    frequency: str | None = None,
    folds: int = 5,
    seed: int = 0,
    models: Sequence[StructureName] = (),
    itemtypes: Sequence[str] = (),
    equivalent_groups: bool = False,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    quiet: bool = False,
    **layout: Any,
) -> Comparison:
    """Find which model fits a test, and whether its subscores are worth reporting.

    Args:
        data: A data frame, array or file of responses, as for `raysim.fit`.
        items: The item map, with the columns item, domain and optionally testlet.
        groups: Columns by which to break down person fit.
        weight: The column of sampling weights.
        frequency: In a table of response patterns, the column that counts their persons.
        folds: Of the cross-validation.
        seed: Fixes the folds, and the simulation of expected person fit.
        models: The structures to compare. Default: all that the item map supports.
        itemtypes: Default: those of the map, or else Rasch and 2PL, and
            with one factor also 1PL.
        equivalent_groups: Booklets that nothing links were dealt at random.
        out: A folder for the tables, the scores and the report. Default: write nothing.
        workers: Default: one for each core, or for a small test this process alone.
        address: A Ray cluster. Default: RAY_ADDRESS, else a private Ray.
        quiet: Show no progress.
        layout: What describes the table, such as `id`, `missing` and `key`, as for `raysim.fit`.
    """
    groups, models, itemtypes = map(as_tuple, (groups, models, itemtypes))
    if workers is not None and workers < 1:
        raise RaysimError(f"workers must be at least 1, not {workers}.")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_folder(folder, [data, items, layout.get("key")])
    described = Layout.of(layout, signature(compare).parameters.keys() - {"data", "layout"})
    # The responses must suit every type that is asked for, so a binary one checks them if it can.
    strictest = min(itemtypes or ["2pl"], key=lambda name: item_type(name).ordered)
    background = Background(weight=weight, frequency=frequency)
    persons = read_persons(
        data,
        described,
        items,
        groups,
        background=background,
        itemtype=strictest,
        folds=folds,
        seed=seed,
    )
    test, names = persons.test, persons.test.responses.items
    assert test.item_map
    if set(test.types) != {strictest}:
        itemtypes = [MIXED] if len(set(test.types)) > 1 else test.types[:1]
    domains, testlets = item_sets(test.item_map, names)
    chosen, left_out = candidates(names, domains, testlets, models, itemtypes)
    for_prmse = subscore_model(chosen, domains, testlets)
    types = dict(zip(names, test.types, strict=True))
    job = Job(
        test.sample.matrix(),
        test.sample.weights,
        persons.fold,
        types,
        test.responses.scales,
        persons.keys,
        test.item_map,
        chosen,
        for_prmse,
        seed,
        equivalent_groups,
    )

    console = Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    size = f"{test.sample.n_persons:,} persons × {len(names):,} items"
    console.print(f"Comparing {len(chosen)} models of {size}, in {folds} folds.")
    outcomes = _computed(job, address, workers, console)
    if not any(outcome.tables for outcome in outcomes.values()):
        reason = outcomes[min(outcomes)].fits[0]["message"]
        raise RaysimError(f"No model could be fitted. {reason}")
    comparison = assemble(persons, job, outcomes, left_out)
    if folder:
        comparison.save(folder)
        console.print(f"Wrote the tables and scores to {folder}. Open {folder / REPORT}.")
    return comparison


def _computed(
    job: Job, address: str | None, workers: int | None, console: Console
) -> dict[Task, Outcome]:
    if workers in (None, 1) and not has_cluster(address) and is_small(job):
        with _progress(job, console) as advance:
            return compute_here(job, advance)
    with connect(address, workers) as cluster:
        console.print(f"Running on {cluster.description}.")
        with _progress(job, console) as advance:
            return dispatch(job, cluster.most_workers, advance)


@contextmanager
def _progress(job: Job, console: Console) -> Iterator[Callable[[], None]]:
    columns = bars.BarColumn(20), bars.MofNCompleteColumn(), "tasks", bars.TimeElapsedColumn()
    shown = can_draw_bars(console)
    with bars.Progress(*columns, console=console, redirect_stdout=False, disable=not shown) as bar:
        line = bar.add_task("", total=len(tasks(job)))
        yield lambda: bar.advance(line)
