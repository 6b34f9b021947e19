"""What an actor does with a chunk whose results were kept: score them anew. No method is called."""

from collections import Counter
from time import perf_counter

from raysim.design.holdings import Holdings
from raysim.design.imports import import_function, study_modules
from raysim.design.program import bound_score
from raysim.design.seeds import cell_key
from raysim.errors import RaysimError
from raysim.runner.outcomes import IN_SCORING, Outcome, Scorer
from raysim.runner.printing import Prints
from raysim.runner.rows import kept_results, stored_table, tables
from raysim.runner.worker import Job, Report, Task
from raysim.store.files import file_name
from raysim.store.mending import not_kept
from raysim.store.records import Chunk
from raysim.store.writing import ChunkWriter


class Rescorer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder = job.folder()
        with Prints():
            job.load()
            score = bound_score(job.study)
        self._generators = Holdings(*map(import_function, job.study.references)).generators
        self._scorer = Scorer(job.study, score)
        self._writer = ChunkWriter(self._folder.within(job.staging), job.study)

    def __call__(self, task: Task) -> Report:
        statuses, first_error, begun = Counter[str](), None, perf_counter()
        study, name, text = self._job.study, task.chunk.name, ""
        for method in task.chunk.rows():
            chunk = task.chunk.only({method})
            with Prints() as prints:
                outcomes = self._outcomes(chunk, method, prints)
            replications, estimates, _ = tables(study, method, chunk.spans, outcomes)
            self._writer.write(name, method, replications, estimates, is_repeat=task.losses > 0)
            statuses.update(outcome.status for outcome in outcomes)
            text += prints.text
            for row in (row for row, outcome in enumerate(outcomes) if outcome.frames):
                cell, rep = chunk.locate(method, row)
                where = f"{method}, replication {rep} of {study.describe(cell)}"
                first_error = first_error or f"{where}:\n{outcomes[row].frames}"
        return Report([], statuses, perf_counter() - begun, first_error, text)

    def _outcomes(self, chunk: Chunk, method: str, prints: Prints) -> list[Outcome]:
        """A replication that failed before its scoring stays as it is."""
        study, scorer, surroundings = self._job.study, self._scorer, study_modules.surroundings
        stored = stored_table(self._folder, "replications", method, chunk.name)
        if stored is None:
            raise RaysimError(
                f"{self._job.location}/{file_name('replications', method, chunk.name)} is damaged. "
                "Delete it and repeat the command. `raysim run` then computes its rows again."
            )
        kept = stored_table(self._folder, "kept", method, chunk.name)
        columns = (stored[name].to_pylist() for name in ("status", "seconds", "message"))
        rows = zip(*columns, kept_results(kept) if kept else [None] * len(stored), strict=True)
        outcomes, scorer.wants_frames = [], True
        with surroundings.entered(self._generators, scorer.caught):
            for span in chunk.spans:
                key = cell_key(study, span.cell, method)
                for rep, (status, seconds, message, own) in zip(span.reps, rows, strict=False):
                    if own:
                        outcomes.append(
                            scorer.scored_kept(surroundings.fresh(), own, seconds, key, rep)
                        )
                    elif status == "ok" or message.startswith(IN_SCORING):
                        raise not_kept(self._job.location, [method])
                    else:
                        outcomes.append(Outcome(status, seconds, message))
                    if prints.are_waiting:
                        prints.keep(f"Replication {rep} of {study.describe(span.cell)}")
        return outcomes
