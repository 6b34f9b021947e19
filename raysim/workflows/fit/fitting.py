"""`raysim.fit`: from a table of responses or a log to a fitted model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from os import PathLike
from statistics import mode
from typing import Any, TypeGuard, get_args

from raysim.errors import RaysimError, listed, naming_keywords, unknown
from raysim.irt import progress
from raysim.irt.estimation.estimate import estimate
from raysim.irt.model.constraints import Apart, Constraint
from raysim.irt.model.structures import Structure
from raysim.irt.vocabulary import (
    Ability,
    AttemptModelName,
    ItemParameters,
    Linking,
    LogModelName,
    Method,
    StructureName,
)
from raysim.tables.background import Background
from raysim.tables.formats import Duplicates
from raysim.tables.key import KeySource
from raysim.tables.layout import Layout, as_flags, as_tuple
from raysim.tables.log_layout import Codes, Duration, LogLayout
from raysim.tables.logs import AttemptLog
from raysim.tables.names import matching
from raysim.workflows.fit.calibration import Calibration, itemtype_of
from raysim.workflows.fit.dynamic import fit_dynamic
from raysim.workflows.fit.fitted import Fitted
from raysim.workflows.fit.inputs import Map, Table, Test, read_test, with_background
from raysim.workflows.fit.linking import Anchoring
from raysim.workflows.fit.logs import fit_log, read_attempts
from raysim.workflows.fit.result import Fit, LogSource
from raysim.workflows.fit.tests import fit_test

_STRUCTURES = get_args(StructureName)


@naming_keywords
def fit(
    data: Table,
    *,
    model: StructureName | Structure | LogModelName = "unidimensional",
    itemtype: str | None = None,
    id: str | None = None,
    item: str | None = None,
    response: str | None = None,
    ignore: Sequence[str] = (),
    missing: Codes = (),
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    drop_rows: Sequence[str | int] = (),
    max_iterations: int | None = None,
    quiet: bool = False,
    items: Map | None = None,
    only: Sequence[str] = (),
    key: KeySource | None = None,
    reverse: Sequence[str] = (),
    scale: Sequence[str | int] = (),
    equivalent_groups: bool = False,
    group: str | None = None,
    reference: object = None,
    free_items: Sequence[str] = (),
    weight: str | None = None,
    replicate_weights: Sequence[str] = (),
    jackknife: Sequence[str] = (),
    replicate_factor: float | None = None,
    covariates: Sequence[str] = (),
    frequency: str | None = None,
    link: Fit | Calibration | str | PathLike[str] | None = None,
    linking: Linking | None = None,
    constraints: Sequence[Constraint] = (),
    method: Method = "auto",
    seed: int = 0,
    ability: Ability | None = None,
    item_parameters: ItemParameters | None = None,
    anchors: Sequence[str] = (),
    slope_prior: Sequence[float] | None = None,
    intercept_prior: Sequence[float] | None = None,
    attempt: str | None = None,
    time: str | None = None,
    visit: str | None = None,
    required: str | None = None,
    skill: str | None = None,
    gap: Duration | None = None,
    min_interval: Duration | None = None,
    max_interval: Duration | None = None,
    max_attempts: int | None = None,
    right: Codes = (),
    wrong: Codes = (),
    skipped: Codes = (),
    drop_outcome: Codes = (),
    pass_mark: float | None = None,
    duplicates: Duplicates | None = None,
    date_format: str | None = None,
) -> Fit:
    """Fit an item response model to a test or a log of attempts, by marginal maximum likelihood.

    Args:
        data: A data frame, array or file, wide (a column for each item) or long (a row for each
            response or attempt).
        model: For a test, a named structure, which takes its domains and testlets from `items`,
            or a `Structure` of your own. For a log, "sequential" ends an item at its first success,
            "growth" uses every answer and estimates the gain, "skip-aware" also learns from
            what was skipped, and in "dynamic" ability moves from answer to answer.
        itemtype: The response function of every item to which `items` gives none. By default
            it is "2pl", or that of the fit in `link`.
        id: The column of persons' ids.
        item: A long table's column of item names.
        response: A long table's column of responses.
        ignore: Columns that are not items.
        missing: Codes that mean no response.
        encoding: Of a text file, if not UTF-8.
        sheet: Of a workbook with several.
        no_header: The file's first row is data. Its columns are `column_1`, `column_2` and so on.
        drop_rows: Rows that are no data, by their numbers from 1 or by the text of a cell.
        max_iterations: 500, and 10,000 for MH-RM, unless given.
        quiet: Show no progress, which a step of over two seconds otherwise does.

    For a test:
        items: The item map, with the column item and any of domain, testlet, itemtype, lowest and
            highest.
        only: The items, by names or patterns such as "Q*".
        key: Each item's right option, as a table with the columns item and key, or by item.
            `wrong` names other answers that score 0.
        reverse: Items whose categories run the other way, by names or patterns.
        scale: The lowest and the highest value of the items, if the responses may not show them.
        equivalent_groups: Booklets that nothing links were dealt at random.
        group: The column of groups, which share the items and have their own populations.
        reference: The group that sets the scale. By default it is the first in sorted order.
        free_items: Items whose slopes and intercepts differ by group, by names or patterns.
        weight: The column of sampling weights.
        replicate_weights: Their replicates' columns, by names or patterns.
        jackknife: The columns of the zone and its half, in place of replicate weights.
        replicate_factor: What a replicate's squared deviation counts, if the weights don't show it.
        covariates: Columns on which the factors are regressed.
        frequency: In a table of response patterns, the column that counts their persons.
        link: A fit, or a saved one, on whose scale this is put. `anchors` narrows the common items.
        linking: By "fixed" anchors, which is the default, or "stocking-lord".
        constraints: `Fix`, `Free`, `Tie` and `Prior` rules, applied in order.
        method: "auto" takes an exact grid ("quadrature") where that is cheap, and expectation
            propagation ("ep") elsewhere. "mhrm" is Metropolis-Hastings Robbins-Monro.
        seed: Fixes any random draws.

    For a log:
        ability: The later ability of the sequential model. By default it is "separate" if the log
            has visits, as in Li et al. (2022), and otherwise "constant", as in Tutz (1990).
        item_parameters: Across attempts. "tied", unless the ability is constant by default.
        anchors: Items that stay tied when the others are free.
        slope_prior, intercept_prior: The mean and SD of the items' normal priors, in place of
            those that are estimated from the log.
        attempt, time, visit, required: The columns that hold these.
        skill: The column of each row's skills, for the dynamic model.
        gap: A pause of this length begins a new visit.
        min_interval, max_interval, max_attempts: Which repeated attempts count.
        right, wrong, skipped, drop_outcome, pass_mark: What the outcomes mean.
        duplicates: What to do with rows that repeat each other.
        date_format: Of the times, where it is ambiguous.
    """
    of_table: dict[str, Any] = {
        "id": id, "item": item, "response": response, "ignore": ignore, "missing": missing,
        "encoding": encoding, "sheet": sheet, "no_header": no_header, "drop_rows": drop_rows,
        "wrong": wrong,
    }  # fmt: skip
    of_items: dict[str, Any] = {"only": only, "key": key, "reverse": reverse, "scale": scale}
    of_log: dict[str, Any] = {
        "attempt": attempt, "time": time, "visit": visit, "required": required, "gap": gap,
        "min_interval": min_interval, "max_interval": max_interval, "max_attempts": max_attempts,
        "skill": skill, "right": right, "skipped": skipped, "drop_outcome": drop_outcome,
        "pass_mark": pass_mark, "duplicates": duplicates, "date_format": date_format,
    }  # fmt: skip
    of_attempts: dict[str, Any] = {
        "ability": ability,
        "item_parameters": item_parameters,
        "anchors": anchors,
        "slope_prior": slope_prior,
        "intercept_prior": intercept_prior,
    }
    of_persons: dict[str, Any] = {
        "group": group, "reference": reference, "weight": weight, "covariates": covariates,
        "replicate_weights": replicate_weights, "jackknife": jackknife,
        "replicate_factor": replicate_factor, "frequency": frequency,
    }  # fmt: skip
    name = "custom" if isinstance(model, Structure) else str(model)
    with progress.shown("Fitting", quiet=quiet):
        if model in get_args(LogModelName):
            of_test = of_items | {"items": items, "constraints": constraints, "seed": seed or None}
            of_test |= {"equivalent_groups": equivalent_groups or None, "free_items": free_items}
            of_test |= of_persons | {"link": link, "linking": linking}
            itemtype = itemtype or "2pl"
            _refuse(name, of_test | {"method": None if method == "auto" else method})
            flags = LogLayout(**of_table, **of_log)
            fitters = _log_fitters(name, itemtype, max_iterations, of_attempts)
            log = read_attempts(data, flags)
            return Fit(fitters[name](log), name, itemtype, quiet, LogSource(log, flags, fitters))
        if not (isinstance(model, Structure) or _is_structure(model)):
            raise unknown("model", str(model), _STRUCTURES + get_args(LogModelName))
        _refuse(name, of_log | of_attempts | {"anchors": None})
        anchoring = _anchoring(link, linking, as_tuple(anchors))
        if itemtype is None:
            itemtype = mode(anchoring.saved.model.items.type_names) if anchoring else "2pl"
        table = with_background(data, Layout(**of_table, **of_items), Background(**of_persons))
        test = read_test(*table, items, itemtype, anchoring.known if anchoring else None)
        rules = [*_by_group(test, as_tuple(free_items)), *constraints]
        maximise = partial(estimate, method=method, max_iterations=max_iterations, seed=seed)
        tested = fit_test(
            test, model, rules, anchoring, maximise, equivalent_groups=equivalent_groups
        )
    return Fit(tested, name, itemtype_of(tested.optimum.free.model), quiet)


def _anchoring(
    link: Fit | Calibration | str | PathLike[str] | None,
    linking: Linking | None,
    anchors: Sequence[str],
) -> Anchoring | None:
    if link is None:
        if linking or anchors:
            raise RaysimError("In a test, --anchors and --linking describe a link. Add --link FIT.")
        return None
    from raysim.workflows.fit.saving import load_fit

    saved = link._kept() if isinstance(link, Fit) else link
    saved = load_fit(saved) if isinstance(saved, str | PathLike) else saved
    if not isinstance(saved, Calibration):
        raise RaysimError("--link takes the fit of a test. Make one with `raysim fit --save`.")
    return Anchoring(saved, anchors, linking or "fixed")


def _by_group(test: Test, patterns: Sequence[str]) -> list[Constraint]:
    if not patterns:
        return []
    if not test.population.groups:
        raise RaysimError("--free-items lets items differ between groups. Add --group COL.")
    names = test.responses.items
    chosen = list(compress(names, matching(patterns, names, "--free-items")))
    return [Apart("intercept", items=chosen)]


def _is_structure(name: str) -> TypeGuard[StructureName]:
    return name in _STRUCTURES


def _log_fitters(
    model: str, itemtype: str, max_iterations: int | None, of_attempts: Mapping[str, Any]
) -> dict[str, Callable[[AttemptLog], Fitted]]:
    """The chosen model takes the options, and the others keep their defaults."""
    if model == "dynamic" and (given := _given(of_attempts)):
        raise RaysimError(
            f"The dynamic model takes no {as_flags(given)}. Leave that out, or use --model growth."
        )
    shared: dict[str, Any] = {"itemtype": itemtype, "max_iterations": max_iterations}
    fitters: dict[str, Callable[[AttemptLog], Fitted]] = {"dynamic": partial(fit_dynamic, **shared)}
    for name in get_args(AttemptModelName):
        options = of_attempts if name == model else {}
        fitters[name] = partial(fit_log, model=name, **shared, **options)
    return fitters


def misplaced(model: str, names: Collection[str]) -> RaysimError:
    """The error for options of the other kind of model."""
    return RaysimError(
        f"The {model} model takes no {as_flags(names)}. "
        f"The models {listed(get_args(LogModelName))} are for logs, and the others for tests."
    )


def _refuse(model: str, options: Mapping[str, object]) -> None:
    if given := _given(options):
        raise misplaced(model, given)


def _given(options: Mapping[str, object]) -> list[str]:
    unset = (k for k, v in options.items() if v is None or (isinstance(v, list | tuple) and not v))
    return list(options.keys() - set(unset))
