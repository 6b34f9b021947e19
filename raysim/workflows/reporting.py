"""The report of a run, and where it is written."""

import os
from pathlib import Path

from raysim.design.study import Study
from raysim.design.study_file import built_in_studies, read_study
from raysim.errors import RaysimError
from raysim.report.notes import NOTES, Notes, parse_notes, read_notes
from raysim.report.page import Page
from raysim.report.run_page import run_page
from raysim.workflows.analyse import Location, Run

REPORT = "report.html"


def report_page(run: Run, notes: Location | None = None) -> Page:
    words, original = _notes(run, notes)
    with run.results() as results:
        return run_page(run.store, results, words, original)


def save_report(run: Run, out: Location | None = None, notes: Location | None = None) -> str:
    """Write the page to `out`, or else into the run, and say where."""
    if out is None:
        run.store.folder.write(REPORT, report_page(run, notes).html().encode())
        return f"{run.location}/{REPORT}"
    if "://" in os.fspath(out) or Path(out).suffix.lower() not in (".html", ".htm"):
        raise RaysimError(
            f"Can't write the page to {out}: name a local file that ends in .html. "
            "`raysim export` saves one figure or table."
        )
    report_page(run, notes).save(Path(out))
    return os.fspath(out)


def write_report(location: Location) -> str:
    """For the end of a run: where its page was written or, since this never raises, why not."""
    try:
        return save_report(Run(location))
    except Exception as error:
        return f"not written ({error}). The results are safe; try `raysim report` again."


def _notes(run: Run, path: Location | None) -> tuple[Notes, Study | None]:
    """From the file that is named, else the run's own, else the one beside its study."""
    if path is not None:
        return read_notes(Path(path).expanduser()), None
    if run.store.folder.exists(NOTES):
        return parse_notes(run.store.folder.read(NOTES), f"{run.location}/{NOTES}"), None
    built_in = {file.parent: read_study(name)[0] for name, file in built_in_studies().items()}
    originals = {
        k: study for k, study in built_in.items() if study.generator == run.study.generator
    }
    for folder in [run.store.revision.code_folder, *originals]:
        # `os.path.isfile` also gives False for a colleague's folder that can't be entered.
        if folder and os.path.isfile(beside := Path(folder, NOTES)):  # noqa: PTH113
            return read_notes(beside), originals.get(Path(folder))
    return Notes(), None
