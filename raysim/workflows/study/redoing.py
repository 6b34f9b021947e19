"""Computing some methods' stored rows anew, before a run goes on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rich.console import Console

from raysim.errors import listed
from raysim.runner.driver import drive, vouch
from raysim.runner.worker import Job
from raysim.store.mending import Mender, Stage
from raysim.store.planning import Planner
from raysim.workflows.study.progress import display, tell
from raysim.workflows.study.rescoring import rescore_staged


@dataclass(frozen=True)
class Redo:
    mender: Mender
    stage: Stage
    next_planner: Callable[[], Planner]
    """For the run as it is afterwards."""

    def carry_out(
        self, job: Job, planner: Planner, most_workers: int | None, console: Console
    ) -> None:
        mender, location = self.mender, planner.folder.location
        staged = replace(job, staging=mender.mending.folder)
        mender.begin()
        if planner.changes:
            console.print("Changed since the stored rows:", *planner.changes, sep="\n  ")
        if mender.rescored:
            tell(rescore_staged(mender, job.code_folder, most_workers, console), location, console)
            planner.backlog.samples, job = mender.rescoring().backlog.samples, staged
        console.print(f"Computing {listed(mender.redone)} anew. The old rows stay until that ends.")
        with display(console) as show:
            # The other methods' rows show whether the new ones will be of the same data.
            vouch(job, planner, most_workers, show)
            progress = drive(staged, self.stage, most_workers, show)
        mender.commit(planner.with_override().overrides)
        tell(progress, location, console)
