"""`raysim.compare`: from responses and an item map to a verdict."""

from collections.abc import Sequence
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from rich import progress as bars
from rich.console import Console

from raysim.errors import RaysimError
from raysim.irt.vocabulary import ORDERED, ItemType, StructureName
from raysim.runner.cluster import connect
from raysim.tables.layout import Layout, as_tuple
from raysim.workflows.compare.candidates import candidates, subscore_model
from raysim.workflows.compare.comparison import REPORT, Comparison, assemble, check_folder
from raysim.workflows.compare.dispatch import dispatch
from raysim.workflows.compare.sample import read_sample
from raysim.workflows.compare.worker import Job
from raysim.workflows.inputs import Map, Table, item_groups, mapped_items
from raysim.workflows.progress import can_draw_bars


def compare(
    data: Table,
    *,
    items: Map,
    groups: Sequence[str] = (),
    folds: int = 5,
    seed: int = 0,
    models: Sequence[StructureName] = (),
    itemtypes: Sequence[ItemType] = (),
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
        folds: Of the cross-validation.
        seed: Fixes the folds, and the simulation of expected person fit.
        models: The structures to compare. Default: all that the item map supports.
        itemtypes: Default: Rasch and 2PL, and with one factor also 1PL.
        out: A folder for the tables, the scores and the report. Default: write nothing.
        workers: Default: one for each core.
        address: A Ray cluster. Default: RAY_ADDRESS, else a private Ray.
        quiet: Show no progress.
        layout: `id`, `item`, `response`, `ignore`, `missing`, `encoding` and `sheet`, as for
            `raysim.fit`.
    """
    groups, models, itemtypes = map(as_tuple, (groups, models, itemtypes))
    if workers is not None and workers < 1:
        raise RaysimError(f"workers must be at least 1, not {workers}.")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_folder(folder, [data, items])
    described = Layout.of(layout, signature(compare).parameters.keys() - {"data", "layout"})
    ordered = bool(itemtypes) and set(itemtypes) <= set(ORDERED)
    sample = read_sample(data, described, groups, ordered=ordered, folds=folds, seed=seed)
    names = sample.coded.items
    item_map = mapped_items(items, names, described.encoding)
    domains, testlets = item_groups(item_map, names)
    chosen, left_out = candidates(names, domains, testlets, models, itemtypes)
    categories = np.array([len(values) for values in sample.coded.categories])
    for_prmse = subscore_model(chosen, domains, testlets)
    job = Job(sample.codes, sample.fold, names, categories, item_map, chosen, for_prmse, seed)

    console = Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    size = f"{len(sample.codes):,} persons × {len(names):,} items"
    console.print(f"Comparing {len(chosen)} models of {size}, in {folds} folds.")
    with connect(address, workers) as cluster:
        console.print(f"Running on {cluster.description}.")
        with _progress(console) as bar:
            task = bar.add_task("", total=len(chosen) * (folds + 1))
            outcomes = dispatch(job, cluster.most_workers, lambda: bar.advance(task))
    if not any(outcome.tables for outcome in outcomes.values()):
        reason = outcomes[min(outcomes)].fits[0]["message"]
        raise RaysimError(f"No model could be fitted. {reason}")
    comparison = assemble(sample, job, outcomes, left_out)
    if folder:
        comparison.save(folder)
        console.print(f"Wrote the tables and scores to {folder}. Open {folder / REPORT}.")
    return comparison


def _progress(console: Console) -> bars.Progress:
    columns = bars.BarColumn(20), bars.MofNCompleteColumn(), "tasks", bars.TimeElapsedColumn()
    shown = can_draw_bars(console)
    return bars.Progress(*columns, console=console, redirect_stdout=False, disable=not shown)
