"""Changing a stored run without its study file: removing methods, and scoring anew."""

from collections.abc import Sequence
from pathlib import Path

from raysim.design import notebook
from raysim.design.fingerprints import SCORE, fingerprints, method_part, package_versions
from raysim.design.imports import Function, study_modules
from raysim.design.overrides import method_names
from raysim.design.program import bound_score
from raysim.design.study import Study
from raysim.design.study_file import read_study, validated
from raysim.errors import RaysimError
from raysim.store.mending import Mender, finish
from raysim.store.reading import Store
from raysim.workflows.results.analyse import Location, Run
from raysim.workflows.study.progress import tell
from raysim.workflows.study.replaying import code_folder
from raysim.workflows.study.rescoring import ForScoring, rescore_staged
from raysim.workflows.study.running import check_resources, workplace


def drop(run: Location, methods: str | Sequence[str]) -> Run:
    """Remove some methods from a run, with all of their rows."""
    store = Store(run)
    # An earlier drop may have been stopped while it deleted the files.
    finish(store)
    revision, study = store.revision, store.study
    given = [methods] if isinstance(methods, str) else methods
    gone = revision.editions.keys() - study.methods.keys()
    if names := method_names(study, [name for name in given if name not in gone]):
        if not (others := [name for name in study.methods if name not in names]):
            raise RaysimError(f"No method would be left. Delete {store.location} instead.")
        parts = set(map(method_part, names))
        digests = {k: digest for k, digest in revision.fingerprints.items() if k not in parts}
        after = revision.model_copy(update={"study": study.only(others), "fingerprints": digests})
        mender = Mender(store, after, dropped=names)
        mender.begin()
        mender.commit()
        finish(Store(run))
    return Run(run)


def rescore(
    run: Location,
    *,
    score: str | Function | None = None,
    code: Location | None = None,
    workers: int | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> Run:
    """Apply the study's score, as it is now, to the results that a run has kept.

    `score` is another function, or its name as `module:function`. `code` is the folder of the
    study's modules, if they have moved.
    """
    check_resources(workers, None)
    store = Store(run)
    revision, folder = store.revision, code_folder(code, store.revision.code_folder)
    study_modules.use(None if callable(score) else folder)
    if score:
        folder = folder or notebook.home()
    study = _with_score(store, score, folder)
    bound_score(study)
    scoring = ForScoring.of(study)
    after = revision.model_copy(
        update={
            "study": study,
            "fingerprints": revision.fingerprints | {SCORE: fingerprints(scoring, folder)[SCORE]},
            "versions": package_versions(scoring, folder) | revision.versions,
            "code_folder": folder and str(folder),
        }
    )
    mender = Mender(store, after, rescored=list(study.methods))
    if not mender.is_done:
        mender.begin()
        with workplace(address, workers, quiet) as (cluster, console):
            progress = rescore_staged(mender, folder, cluster().most_workers, console)
        mender.commit()
        tell(progress, store.location, console)
    finish(Store(run))
    return Run(run)


def _with_score(store: Store, score: str | Function | None, folder: Path | None) -> Study:
    """The stored study with the score that is given, or else with that of its file today."""
    study, name = store.study, store.revision.study_file
    if isinstance(score, str):
        study_modules.use(folder)
    if score:
        changes = {"score": notebook.reference(score, study.name, "score")}
    elif folder and name and (folder / name).is_file():
        changes = read_study(folder / name)[0].model_dump(include={"score", "anova"})
    else:
        return study
    return validated(study.model_dump() | changes, study.name)
