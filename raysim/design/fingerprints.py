"""Digests of the code and the files behind a study's numbers."""

import glob
import hashlib
import sys
from pathlib import Path

from raysim.design import notebook, packages
from raysim.design.imports import MAIN, import_function, is_in_r, study_modules
from raysim.design.r.functions import RFunction
from raysim.design.sources import Sources
from raysim.design.study import Study
from raysim.errors import RaysimError

RESULTS_VERSION = 2
"""Goes up whenever a built-in study's numbers change. It is part of their digests only."""
SCHEME = 2
"""Goes up whenever the same code of a user's gets another digest."""

GENERATOR = "generator"
SCORE = "score"


def method_part(name: str) -> str:
    return f"method {name}"


def input_part(name: str) -> str:
    return f"input {name}"


def fingerprints(study: Study, folder: Path | None, *, of_notebook: bool = True) -> dict[str, str]:
    """A digest for the generator, the score and each method. Their modules must be imported."""
    references = {GENERATOR: study.generator, SCORE: study.score}
    references |= {method_part(name): method.function for name, method in study.methods.items()}
    skipped = [] if of_notebook else notebook.references(study)
    digests = {name: _digest(name, folder) for name in {None, *study.references} - {*skipped}}
    return {part: digests[name] for part, name in references.items() if name in digests}


def has_changed(stored: str, now: str) -> bool:
    """Digests of two schemes say nothing. Then only computing stored rows again can tell."""
    old_scheme, new_scheme = (digest.partition("/")[2] for digest in (stored, now))
    return stored != now and new_scheme in (old_scheme, "")


def input_digests(study: Study, folder: Path) -> dict[str, str]:
    """A digest for each of the study's `inputs`: a file, a folder or a pattern."""
    digests = {}
    for name in study.inputs:
        given = Path(name).expanduser()
        patterns = (glob.escape(str(given)), str(given))
        found = (glob.glob(pattern, root_dir=folder, recursive=True) for pattern in patterns)  # noqa: PTH207
        matches = [folder / match for match in next(filter(None, found), [])]
        files = sorted({f for m in matches for f in (m, *m.rglob("[!.]*")) if f.is_file()})
        if not files:
            raise RaysimError(f"The input {name!r} matches no file. Paths start from {folder}.")
        try:
            digests[input_part(name)] = _hash([(file.name, _content(file)) for file in files])
        except OSError as error:
            raise RaysimError(f"Can't read the input {error.filename}: {error.strerror}.") from None
    return digests


def own_modules(study: Study, folder: Path) -> dict[Path, bytes]:
    """The files in the study's folder that its functions import or source, however indirectly."""
    sources = Sources(folder)
    modules = filter(None, map(sources.module, sources.imported(_named_modules(study))))
    paths = [module.path for module in modules]
    paths += [path for each in _in_r(study) for path in each.files if path.is_relative_to(folder)]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def package_versions(study: Study, folder: Path | None) -> dict[str, str]:
    """The versions of the installed packages that the study's own code imports."""
    sources = Sources(folder)
    imported = sorted(sources.imported(_named_modules(study)))
    own = {path.stem for path in folder.iterdir() if path.suffix in ("", ".py")} if folder else ()
    found = packages.versions(name for name in imported if name.partition(".")[0] not in own)
    return found | {name: version for f in _in_r(study) for name, version in f.versions.items()}


def _in_r(study: Study) -> list[RFunction]:
    return [study_modules.in_r[name] for name in study.references if is_in_r(name)]


def _named_modules(study: Study) -> set[str]:
    names = {name.partition(":")[0] for name in study.references if not is_in_r(name)} - {MAIN}
    for reference in notebook.references(study):
        names |= {name for name, _ in notebook.traced(import_function(reference))[1]}
    return names


def _digest(reference: str | None, folder: Path | None) -> str:
    """None stands for the default scoring."""
    module, _, name = (reference or "").partition(":")
    package = module.partition(".")[0]
    if reference and is_in_r(reference):
        function = study_modules.in_r[reference]
        return f"{_hash([function.__name__, *function.statements()])}/{SCHEME}"
    if package == "raysim":
        return _hash([RESULTS_VERSION, [reference]])
    if reference is None:
        code = []
    elif module == MAIN:
        digest, imported = notebook.traced(import_function(reference))
        code = [digest, *Sources(folder).behind(imported)]
    else:
        # The package's own folder is searched too, since it may be installed elsewhere.
        homes = [Path(path) for path in getattr(sys.modules[package], "__path__", [])]
        roots = {package: homes[0].parent} if homes else {}
        file = getattr(sys.modules[module], "__file__", None)
        if not file or not file.endswith(".py"):
            raise RaysimError(f"{reference} has no Python source. Call it from a module that has.")
        roots.setdefault(package, Path(file).parent)
        code = [name, *Sources(folder, roots).behind({(module, name)})]
    return f"{_hash(code)}/{SCHEME}"


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
