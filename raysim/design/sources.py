"""Reading a study's modules, to find the statements that can bear on a function.

Comments, docstrings, layout and unrelated statements are left out, so a method can be added to a
module without changing what the others rest on.
"""

import ast
import importlib.util
import symtable
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from raysim.design.notebook import Name

_IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement at the top level of a module."""

    module: str
    place: int
    node: ast.stmt
    source: str
    affects: frozenset[str]
    """The names that it binds, or may change as in `TABLE.update(...)`."""
    uses: frozenset[Name]
    changes: frozenset[Name]
    """The variables that it, or the body of the function that it defines, changes in place."""


@dataclass(frozen=True)
class Module:
    path: Path
    statements: list[Statement]


class Sources:
    """The modules in a study's folder, and in the packages whose folders `roots` gives."""

    def __init__(self, folder: Path | None, roots: dict[str, Path] | None = None) -> None:
        self._folder = folder
        self._roots = roots or {}
        self.module = cache(self._read)

    def behind(self, names: set[Name]) -> list[str]:
        """The source of every statement that can bear on some names, in a fixed order."""
        statements, reached = self._traced(names)
        modules = filter(None, map(self.module, self.imported(module for module, _ in names)))
        effects = {s: self._effects(s) for module in modules for s in module.statements}
        # A call such as `setup()` names nothing that it changes.
        while more := {s for s in effects.keys() - statements if _overlap(effects[s], reached)}:
            others, further = self._traced({name for s in more for name in s.uses})
            statements, reached = statements | more | others, reached | further
        return [s.source for s in sorted(statements, key=lambda s: (s.module, s.place))]

    def imported(self, modules: Iterable[str]) -> set[str]:
        """Some modules, and all that the study's own among them import, however indirectly."""
        seen, pending = set(), set(modules)
        while pending:
            seen.add(name := pending.pop())
            pending.add(name.rpartition(".")[0] or name)
            if module := self.module(name):
                pending |= {other for s in module.statements for other, _ in s.uses}
            pending -= seen
        return seen

    def _traced(
        self, names: Iterable[Name], only_imports: bool = False
    ) -> tuple[set[Statement], set[Name]]:
        """The statements that set some names or what these use, and every name on the way."""
        found, pending = set(), list(names)
        seen = set(pending)
        while pending:
            for statement, uses in self._setting(*pending.pop()):
                if not only_imports or isinstance(statement.node, _IMPORTS):
                    found.add(statement)
                    pending += uses - seen
                    seen |= uses
        return found, seen

    def _setting(
        self, module: str, name: str | None
    ) -> Iterator[tuple[Statement, frozenset[Name]]]:
        own = self.module(module)
        for statement in own.statements if own else ():
            if name is None or name in statement.affects:
                yield statement, statement.uses
            elif "*" in statement.affects:
                yield statement, frozenset((origin, name) for origin, _ in statement.uses)

    def _effects(self, statement: Statement) -> set[Name]:
        """The study's variables that running a statement may change, through any calls."""
        node, changes = statement.node, set(statement.changes)
        if isinstance(node, _IMPORTS):
            return set()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            changes = set()
        called = {(statement.module, name) for name in _called(node)}
        for other in self._traced(called)[0]:
            if isinstance(other.node, ast.FunctionDef | ast.ClassDef):
                changes |= other.changes
        imports, names = self._traced(changes, only_imports=True)
        aliases = {(s.module, name) for s in imports for name in s.affects}
        return {name for name in names - aliases if self.module(name[0])}

    def _read(self, name: str) -> Module | None:
        root = self._roots.get(name.partition(".")[0], self._folder)
        if root is None or name.partition(".")[0] == "raysim":
            return None
        stem = root.joinpath(*name.split("."))
        for path, package in (
            (stem / "__init__.py", name),
            (stem.with_suffix(".py"), name.rpartition(".")[0] or name),
        ):
            if path.is_file():
                return Module(path, list(_statements(name, package, path)))
        return None


def _overlap(changed: set[Name], reached: set[Name]) -> bool:
    whole = {module for module, name in changed if name is None}
    return not changed.isdisjoint(reached) or any(module in whole for module, _ in reached)


def _statements(module: str, package: str, path: Path) -> Iterator[Statement]:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        scopes = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, scopes) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    parts = [part for node in tree.body if not _is_main(node) for part in _split(node)]
    # Sorting the imports of a module changes none of its numbers.
    parts.sort(key=lambda node: ast.unparse(node) if isinstance(node, _IMPORTS) else "~")
    for place, part in enumerate(parts):
        source = ast.unparse(part)
        read = set(_globals(symtable.symtable(source, "<study>", "exec")))
        uses = {(module, name) for name in read} | set(_imports(part, package))
        changes = frozenset((module, name) for name in _changed(part, read))
        yield Statement(
            module, place, part, source, frozenset(_affected(part)), frozenset(uses), changes
        )


def _imports(statement: ast.stmt, package: str) -> Iterator[Name]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield origin, None if alias.name == "*" else alias.name
                yield f"{origin}.{alias.name}", None


def _called(statement: ast.stmt) -> Iterator[str]:
    """The names that a statement calls as it runs. A function's body runs later."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield from filter(None, map(_root, node.decorator_list))
        if isinstance(node, ast.Call) and (name := _root(node.func)):
            yield name
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)


def _changed(statement: ast.stmt, shared: set[str]) -> Iterator[str]:
    """The names in `global X`, `X[k] = v`, `X.k = v`, and calls like `X.update(v)` or `fill(X)`."""
    for node in ast.walk(statement):
        targets: list[ast.expr] = []
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            targets = [node]
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            targets = call.args[:1] if isinstance(call.func, ast.Name) else [call.func]
        yield from (name for name in map(_root, targets) if name in shared)


def _root(node: ast.expr) -> str | None:
    """The name at the start of `name.attribute[index](arguments)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _split(statement: ast.stmt) -> list[ast.stmt]:
    """An import for each name, so that importing one more leaves the others as they were."""
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [a], statement.level) for a in statement.names]
    return [statement]


def _affected(node: ast.AST) -> Iterator[str]:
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


def _globals(scope: symtable.SymbolTable) -> Iterator[str]:
    """The module's names that a scope reads. A local variable of the same name is not one."""
    symbols = scope.get_symbols()
    yield from (s.get_name() for s in symbols if s.is_referenced() and s.is_global())
    for child in scope.get_children():
        yield from _globals(child)


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
