"""Generating, estimating and scoring. Whatever the study's code does, each method gets a row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from raysim.alarm import set_alarm
from raysim.compile_time import clock
from raysim.design.copies import read_only
from raysim.design.global_streams import global_streams
from raysim.design.keeping import to_text
from raysim.design.program import BoundMethod, Program
from raysim.design.seeds import Key, Streams
from raysim.design.study import Cell
from raysim.runner.outcomes import Kept, Outcome, Scorer
from raysim.store.records import Span

BRIEF_SECONDS = 1e-4
"""For calls as brief as this, seeding the global generators would be much of the cost."""


class Replicator:
    """Past `time_limit` seconds an alarm ends the process, which also stops compiled code."""

    def __init__(
        self,
        program: Program,
        time_limit: float | None = None,
        on_error: Callable[[BaseException], None] | None = None,
    ) -> None:
        self.program = program
        self.time_limit = time_limit
        self._generator_time_limit = time_limit
        self._method_streams = Streams()
        self._scorer = Scorer(program.study, program.score, on_error)
        self._caught = self._scorer.caught
        self._is_entered = False
        self._needs_seeds = bool(program.holdings.generators)
        self._is_brief = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Take over the process. `outcomes` does so too, but many spans can share the cost."""
        if self._is_entered:
            yield
            return
        with self.program.surroundings.entered(self.program.holdings.generators, self._caught):
            self._is_entered = True
            try:
                yield
            finally:
                self._is_entered = False

    def outcomes(self, span: Span) -> Iterator[list[Outcome]]:
        """For each replication of the span, the outcome of each of its methods."""
        generate = self.program.generation(span.cell)
        methods = [
            (self.program.methods[m], self.program.key(span.cell, m), self.program.study.keeps(m))
            for m in span.methods
        ]
        self._scorer.wants_frames = True
        with self.entered(), self._alarm_stopped():
            for rep in span.reps:
                # Brief replications go unseeded until one uses a global generator. That one is
                # computed again, so the rows are those of seeding every time.
                if self._is_brief and not self._needs_seeds:
                    outcomes = self._replicate(generate, methods, rep, False)
                    self._needs_seeds = not global_streams.are_parked()
                    if not self._needs_seeds:
                        yield outcomes
                        continue
                start = perf_counter()
                outcomes = self._replicate(generate, methods, rep, True)
                self._is_brief = perf_counter() - start < BRIEF_SECONDS * (1 + len(methods))
                if self._is_brief and not self._needs_seeds:
                    global_streams.park()
                yield outcomes

    def data(self, cell: Cell, rep: int) -> Any:
        """A replication's data. The global generators stay as the generator left them."""
        self._is_brief = False
        with self.entered(), self._alarm_stopped():
            self._await_generator()
            return self.program.generation(cell)(rep, True)[0]

    def _await_generator(self) -> None:
        if self.time_limit:
            set_alarm(self._generator_time_limit)

    def _replicate(
        self,
        generate: Callable[[int, bool], Any],
        methods: list[tuple[BoundMethod, Key, bool]],
        rep: int,
        seed_globals: bool,
    ) -> list[Outcome]:
        caught, scorer, fresh = self._caught, self._scorer, self.program.surroundings.fresh
        caught.clear()
        self._await_generator()
        try:
            generated = generate(rep, seed_globals)
            if not isinstance(generated, tuple) or len(generated) != 2:
                raise TypeError("it must return two things: `return data, truth`")
        except BaseException as error:
            return [scorer.failure(error, None, "In the generator: ")] * len(methods)
        data, truth = generated
        n_shared, outcomes, kept_truth = len(caught), [], ""
        for method, key, is_kept in methods:
            del caught[n_shared:]
            if seed_globals:
                global_streams.seed(key, rep, method.generators)
            context, extras = fresh(), {}
            if method.wants_rng:
                extras["rng"] = self._method_streams.at(key, rep)
            if method.gets_truth:
                extras["truth"] = read_only(truth)
            if self.time_limit:
                set_alarm(self.time_limit)
            stage, start = "", clock()
            try:
                result = context.run(method.call, read_only(data), **extras)
                seconds = clock() - start
                if is_kept:
                    stage = "Its result can't be kept: "
                    text, stage = to_text(result), "The truth can't be kept: "
                    kept_truth = kept_truth or to_text(truth)
            except BaseException as error:
                outcomes.append(scorer.failure(error, clock() - start, stage))
                continue
            if is_kept:
                kept = Kept(text, kept_truth, to_text(list(scorer.warnings())))
                outcomes.append(scorer.scored_kept(fresh(), kept, seconds, key, rep))
            else:
                outcomes.append(scorer.scored(context, result, truth, seconds))
        return outcomes

    @contextmanager
    def _alarm_stopped(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.time_limit:
                set_alarm(None)
