"""Digests of the code behind a study's numbers.

A function's digest covers its source and whatever it refers to, in its own module and in the
study's other modules. Comments, docstrings, layout and unrelated functions are left out, so a
method can be added to a module without changing the others' digests.
"""

import ast
import hashlib
import importlib.util
import symtable
import sys
from collections.abc import Iterator
from pathlib import Path

from raysim.design import notebook
from raysim.design.imports import MAIN, import_function
from raysim.design.notebook import Name
from raysim.design.study import Study
from raysim.errors import RaysimError

RESULTS_VERSION = 1
"""Goes up whenever raysim's own numbers change: streams, scoring, the engine, a built-in study."""

GENERATOR = "generator"
SCORE = "score"

_IMPORTS = (ast.Import, ast.ImportFrom)


def method_part(name: str) -> str:
    return f"method {name}"


def fingerprints(study: Study, folder: Path | None, *, of_notebook: bool = True) -> dict[str, str]:
    """A digest for the generator, the score and each method. Their modules must be imported."""
    references = {GENERATOR: study.generator, SCORE: study.score or "raysim:score_named"}
    references |= {method_part(name): method.function for name, method in study.methods.items()}
    skipped = [] if of_notebook else notebook.references(study)
    return {part: _digest(name, folder) for part, name in references.items() if name not in skipped}


def own_modules(study: Study, folder: Path) -> dict[Path, bytes]:
    """The files in the study's folder that its functions import, however indirectly."""
    pending = {reference.partition(":")[0] for reference in study.references} - {MAIN}
    for reference in notebook.references(study):
        pending |= {name for name, _ in notebook.traced(import_function(reference))[1]}
    seen, files = set(), {}
    while pending:
        seen.add(name := pending.pop())
        pending |= {name.rpartition(".")[0] or name} - seen
        if module := _find(name, {}, folder):
            files[module.path.relative_to(folder)] = module.path.read_bytes()
            pending |= {other for *_, uses in module.bearing_on(None) for other, _ in uses} - seen
    return files


def _digest(reference: str, folder: Path | None) -> str:
    module, _, name = reference.partition(":")
    package = module.partition(".")[0]
    if package == "raysim":
        code = [reference]
    elif module == MAIN:
        digest, imported = notebook.traced(import_function(reference))
        code = [digest, *_reachable(imported, {}, folder)]
    else:
        # The package's own folder is searched too, since it may be installed elsewhere.
        homes = [Path(path) for path in getattr(sys.modules[package], "__path__", [])]
        roots = {package: homes[0].parent} if homes else {}
        file = getattr(sys.modules[module], "__file__", None)
        if not file or not file.endswith(".py"):
            raise RaysimError(f"{reference} has no Python source. Call it from a module that has.")
        roots.setdefault(package, Path(file).parent)
        code = [name, *_reachable({(module, name)}, roots, folder)]
    return hashlib.sha256(repr([RESULTS_VERSION, code]).encode()).hexdigest()[:32]


def _reachable(starts: set[Name], roots: dict[str, Path], folder: Path | None) -> list[str]:
    """The source of every top-level statement that can bear on some names, in a fixed order."""
    modules: dict[str, _Module | None] = {}
    found: dict[tuple[str, int], str] = {}
    seen, pending = set(starts), list(starts)
    while pending:
        module_name, name = pending.pop()
        if module_name not in modules:
            modules[module_name] = _find(module_name, roots, folder)
        module = modules[module_name]
        for place, source, uses in module.bearing_on(name) if module else ():
            found[module_name, place] = source
            pending.extend(uses - seen)
            seen |= uses
    return [found[key] for key in sorted(found)]


def _find(name: str, roots: dict[str, Path], folder: Path | None) -> "_Module | None":
    root = roots.get(name.partition(".")[0], folder)
    if root is None or name.partition(".")[0] == "raysim":
        return None
    stem = root.joinpath(*name.split("."))
    if (stem / "__init__.py").is_file():
        return _Module(name, name, stem / "__init__.py")
    if stem.with_suffix(".py").is_file():
        return _Module(name, name.rpartition(".")[0], stem.with_suffix(".py"))
    return None


class _Module:
    def __init__(self, name: str, package: str, path: Path) -> None:
        self.path = path
        self._name = name
        self._package = package
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            scopes = ast.Module | ast.ClassDef | ast.FunctionDef
            if isinstance(node, scopes) and ast.get_docstring(node) is not None:
                node.body = node.body[1:] or [ast.Pass()]
        statements = [part for node in tree.body if not _is_main(node) for part in _split(node)]
        # Sorting the imports of a module changes none of its numbers.
        self._statements = sorted(
            statements,
            key=lambda node: ast.unparse(node) if isinstance(node, _IMPORTS) else "~",
        )

    def bearing_on(self, name: str | None) -> Iterator[tuple[int, str, set[Name]]]:
        """The place, source and uses of each statement that sets or may change a name."""
        for place, statement in enumerate(self._statements):
            affected = set(_affected(statement))
            if name is None or name in affected:
                yield place, ast.unparse(statement), set(self._uses(statement))
            elif "*" in affected and isinstance(statement, ast.ImportFrom):
                yield place, ast.unparse(statement), {(self._origin(statement), name)}

    def _uses(self, statement: ast.stmt) -> Iterator[Name]:
        yield from ((self._name, name) for name in _globals(_scope(statement)))
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                yield from ((alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    yield self._origin(node), None if alias.name == "*" else alias.name
                    yield f"{self._origin(node)}.{alias.name}", None

    def _origin(self, node: ast.ImportFrom) -> str:
        relative = "." * node.level + (node.module or "")
        return importlib.util.resolve_name(relative, self._package or self._name)


def _split(statement: ast.stmt) -> list[ast.stmt]:
    """An import for each name, so that importing one more leaves the others as they were."""
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [a], statement.level) for a in statement.names]
    return [statement]


def _affected(node: ast.AST) -> Iterator[str]:
    """The names that a top-level statement binds, or may change as in `TABLE.update(...)`."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.Assign):
        yield from (name for target in node.targets for name in _affected(target))
    elif isinstance(node, ast.AnnAssign | ast.AugAssign):
        yield from _affected(node.target)
    else:
        yield from (name for child in ast.iter_child_nodes(node) for name in _affected(child))


def _scope(statement: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(statement), "<study>", "exec")


def _globals(scope: symtable.SymbolTable) -> Iterator[str]:
    """The module's names that a scope reads. A local variable of the same name is not one."""
    symbols = scope.get_symbols()
    yield from (s.get_name() for s in symbols if s.is_referenced() and s.is_global())
    for child in scope.get_children():
        yield from _globals(child)


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
