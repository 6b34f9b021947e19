"""The report of a run, and where it is written."""

import os
from pathlib import Path

from raysim.analysis.results import ALPHA
from raysim.design.study import Study
from raysim.design.study_file import built_in_studies, read_study
from raysim.errors import RaysimError
from raysim.report.notes import NOTES, Notes, parse_notes, read_notes
from raysim.report.page import PAGE_SUFFIXES, Page
from raysim.report.run_page import run_page
from raysim.report.vega import drawing_library
from raysim.store.reading import Store
from raysim.tables.destinations import check_outputs
from raysim.workflows.results.querying import stored_results

REPORT = "report.html"

Location = str | os.PathLike[str]


def report_page(
    store: Store, notes: Location | None = None, alpha: float = ALPHA, *, abridge: bool = False
) -> Page:
    words, original = _notes(store, notes)
    with stored_results(store) as results:
        return run_page(store, results.at_level(alpha), words, original, abridge=abridge)


def save_report(
    store: Store, out: Location | None = None, notes: Location | None = None, alpha: float = ALPHA
) -> str:
    """Write the page to `out`, or else into the run, and say where."""
    if out is None:
        store.folder.write(REPORT, _page_to_save(store, notes, alpha).html().encode())
        return f"{store.location}/{REPORT}"
    if "://" in os.fspath(out) or Path(out).suffix.lower() not in PAGE_SUFFIXES:
        raise RaysimError(
            f"Can't write the page to {out}: name a local file that ends in .html. "
            "`raysim export` saves one figure or table."
        )
    check_outputs([Path(out)], [notes])
    _page_to_save(store, notes, alpha).save(Path(out))
    return os.fspath(out)


def write_report(run: Store | Location) -> str:
    """For the end of a run: where its page was written or, since this never raises, why not."""
    try:
        return save_report(run if isinstance(run, Store) else Store(run))
    except Exception as error:
        reason = str(error) or type(error).__name__
        return f"not written ({reason}). The results are safe; try `raysim report` again."


def _page_to_save(store: Store, notes: Location | None, alpha: float) -> Page:
    drawing_library()
    return report_page(store, notes, alpha, abridge=True)


def _notes(store: Store, path: Location | None) -> tuple[Notes, Study | None]:
    """From the file that is named, else the run's own, else the one beside its study."""
    if path is not None:
        return read_notes(Path(path).expanduser()), None
    if store.folder.exists(NOTES):
        return parse_notes(store.folder.read(NOTES), f"{store.location}/{NOTES}"), None
    built_in = {file.parent: read_study(name)[0] for name, file in built_in_studies().items()}
    originals = {
        k: study for k, study in built_in.items() if study.generator == store.study.generator
    }
    for folder in [store.revision.code_folder, *originals]:
        # `os.path.isfile` also gives False for a colleague's folder that can't be entered.
        if folder and os.path.isfile(beside := Path(folder, NOTES)):  # noqa: PTH113
            return read_notes(beside), originals.get(Path(folder))
    return Notes(), None
