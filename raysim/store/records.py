"""The small JSON files that say what a run is and where its rows belong."""

from collections.abc import Container, Iterator
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from raysim.design.study import Cell, Study
from raysim.errors import RaysimError
from raysim.store.folder import Folder, StorageError

FORMAT = 2
MANIFEST = "manifest.json"
STAGING = "redo"


class Manifest(BaseModel):
    """What made the run."""

    format: int = FORMAT
    created: str
    versions: dict[str, str]


class Override(BaseModel):
    """The user's decision to add rows to a run although something had changed."""

    time: str
    changes: list[str]
    methods: list[str]
    """The methods that the command ran."""
    first_plan: int
    """Plans from this one on were made after the change."""

    def without(self, methods: Container[str]) -> "Override":
        return self.model_copy(update={"methods": [m for m in self.methods if m not in methods]})

    def describe(self) -> str:
        when = self.time[:16].replace("T", " ")
        return f"On {when} UTC rows were added with --accept-changes: {'; '.join(self.changes)}."


class Mending(BaseModel):
    """The last change to stored rows. See `store.mending`."""

    tag: str
    request: str
    """A digest of what was asked for."""
    replaced: list[str]
    """The methods that were computed anew or dropped."""
    rescored: list[str]

    @property
    def methods(self) -> list[str]:
        return [*self.replaced, *self.rescored]

    @property
    def folder(self) -> str:
        return f"{STAGING}/{self.tag}"

    @property
    def marker(self) -> str:
        """While this file exists, the methods' rows are those in `folder`."""
        return f"{self.folder}/in-force"


class Revision(BaseModel, ser_json_inf_nan="constants"):
    """The resolved study, as it was started or extended, and digests of its code."""

    study: Study
    fingerprints: dict[str, str]
    versions: dict[str, str]
    code_folder: str | None = None
    """Where the study's modules were, for replaying."""
    counts: list[tuple[Cell, int]] = []
    """The cells that have more replications than the study's `reps`, with their numbers."""
    own_counts: dict[str, list[tuple[Cell, int]]] = {}
    """The same for each method of a search, which need not have all of `counts`."""
    working_folder: str | None = None
    """Where the command was given, from which the study's relative paths start."""
    overrides: list[Override] = []
    study_file: str | None = None
    """Its name in `code_folder`."""
    editions: dict[str, str] = {}
    """For each method that was ever replaced, the tag of that mending. Older plans don't count."""
    mending: Mending | None = None

    def total(self, method: str) -> int:
        """A method's replications in all cells."""
        reps = self.study.reps
        counts = self.own_counts.get(method, []) if self.own_counts else self.counts
        return self.study.n_cells * reps + sum(max(count - reps, 0) for _, count in counts)

    def accounts_for(self, plan: "Plan", number: int) -> bool:
        """Whether a plan can have been made under this, the record of that number, or before."""
        study, counts = self.study, dict(self.counts)
        levels = [set(factor.levels) for factor in study.factors.values()]
        methods = {*study.methods, *self.editions}
        return plan.revision <= number and all(
            methods >= set(span.methods)
            and all(map(set.__contains__, levels, span.cell))
            and span.stop - 1 <= counts.get(span.cell, study.reps)
            for chunk in plan.chunks
            for span in chunk.spans
        )


class Span(NamedTuple):
    """Replications `start` up to but not including `stop` of one cell, for some methods."""

    cell: Cell
    methods: tuple[str, ...]
    start: int
    stop: int

    @property
    def reps(self) -> range:
        return range(self.start, self.stop)


class Chunk(NamedTuple):
    """The spans that one call computes. Each of its methods gets a file of this name."""

    name: str
    spans: tuple[Span, ...]

    def rows(self) -> dict[str, int]:
        """The number of replications of each method."""
        counts: dict[str, int] = {}
        for span in self.spans:
            for method in span.methods:
                counts[method] = counts.get(method, 0) + len(span.reps)
        return counts

    def locate(self, method: str, row: int) -> tuple[Cell, int]:
        """The cell and replication in a row of a method's file."""
        for span in self.spans:
            if method in span.methods:
                if row < len(span.reps):
                    return span.cell, span.start + row
                row -= len(span.reps)
        raise IndexError(row)

    def only(self, methods: set[str]) -> "Chunk":
        spans = (
            span._replace(methods=tuple(name for name in span.methods if name in methods))
            for span in self.spans
        )
        return Chunk(self.name, tuple(span for span in spans if span.methods))


class Plan(BaseModel, ser_json_inf_nan="constants"):
    """Chunks that overlap neither each other nor, in a method's edition, any earlier plan's."""

    chunks: list[Chunk]
    revision: int = 0
    """The number of the study's record that it was made under, so that its loss is noticed."""
    editions: dict[str, str] = {}


class Metrics(BaseModel):
    """The metric columns of each method."""

    columns: dict[str, list[str]] = {}


Record = TypeVar("Record", bound=BaseModel)


class Journal(Generic[Record]):
    """Records numbered from 1. None is ever changed, and only one writer gets each number."""

    def __init__(self, folder: Folder, name: str, kind: type[Record]) -> None:
        self._folder = folder
        self._name = name
        self._kind = kind

    def __len__(self) -> int:
        """The highest number, so that a lost record is an error and never a shorter journal."""
        stems = (name.rpartition("/")[2][:-5] for name in self._folder.names(self._name))
        return max((int(stem) for stem in stems if stem.isdecimal()), default=0)

    def __iter__(self) -> Iterator[Record]:
        return self._folder.each(self.read, range(1, len(self) + 1))

    def read(self, number: int) -> Record:
        return read_record(self._folder, self.file(number), self._kind)

    def create(self, number: int, record: Record) -> bool:
        return self._folder.create(self.file(number), record.model_dump_json().encode())

    def file(self, number: int) -> str:
        return f"{self._name}/{number:08d}.json"


def lost(folder: Folder, name: str) -> RaysimError:
    return RaysimError(
        f"{folder.location} has lost its record {name}, and its rows were left as they are. "
        "Restore that file from a copy, or start a new run."
    )


def read_record(folder: Folder, name: str, kind: type[Record]) -> Record:
    try:
        return kind.model_validate_json(folder.read(name))
    except StorageError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            raise lost(folder, name) from None
        raise
    except ValidationError as error:
        raise RaysimError(
            f"{folder.location}/{name} is damaged. Restore it from a copy, or start a new run."
        ) from error
