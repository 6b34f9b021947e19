"""Having the workers score a run's kept results anew."""

from contextlib import suppress
from pathlib import Path

from rich.console import Console

from raysim.design import notebook
from raysim.design.fingerprints import fingerprints, own_modules
from raysim.design.imports import import_function, is_in_r
from raysim.design.study import Study
from raysim.errors import RaysimError, listed
from raysim.runner.driver import Progress, drive
from raysim.runner.rescoring import Rescorer
from raysim.runner.worker import Job
from raysim.store.mending import Mender
from raysim.store.records import MANIFEST
from raysim.workflows.study.progress import display


class ForScoring(Study):
    """A study of which only the score must still be there."""

    present: list[str]
    """Other functions that are, whose modules may hold the classes of kept results."""

    @classmethod
    def of(cls, study: Study) -> "ForScoring":
        present = []
        for reference in {*study.references} - {*notebook.references(study)}:
            with suppress(RaysimError):
                if not is_in_r(reference):
                    import_function(reference)
                    present.append(reference)
        return cls.model_validate(study.model_dump() | {"inputs": [], "present": sorted(present)})

    @property
    def references(self) -> list[str]:
        return [*filter(None, [self.score]), *self.present]


def rescore_staged(
    mender: Mender, code_folder: Path | None, most_workers: int | None, console: Console
) -> Progress:
    stage, folder = mender.rescoring(), mender.store.folder
    study = ForScoring.of(stage.study)
    job = Job(
        study=study,
        code_folder=code_folder,
        modules=own_modules(study, code_folder) if code_folder else {},
        fingerprints=fingerprints(study, code_folder),
        location=folder.address,
        manifest=folder.read(MANIFEST),
        functions=notebook.packed(study),
        staging=mender.mending.folder,
    )
    console.print(f"Scoring the kept results of {listed(mender.rescored)} anew.")
    with display(console) as show:
        return drive(job, stage, most_workers, show, Rescorer)
