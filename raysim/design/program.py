"""A study joined to its functions, with cells and settings checked against their annotations."""

import dataclasses
import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from raysim.design.copies import immutable, is_mutable, own_copy
from raysim.design.documents import explain
from raysim.design.global_streams import Held, global_streams
from raysim.design.holdings import Holdings
from raysim.design.imports import Function, import_function, python_function, study_modules
from raysim.design.scoring import score_named
from raysim.design.seeds import Key, Streams, cell_key, stream_key
from raysim.design.study import Cell, Method, Study, canonical
from raysim.errors import RaysimError, unknown

REQUIRED = inspect.Parameter.empty
"""Stands for the default of a setting that has none."""


class Values(SimpleNamespace):
    """A cell's factors and settings, for a generator that gives them no type."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(str(unknown("factor or setting", name, vars(self))))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A cell is read-only.")


@dataclass(frozen=True)
class BoundMethod:
    """A method with its settings applied."""

    call: Function
    wants_rng: bool
    gets_truth: bool
    generators: list[Held]
    """Those that the method and the score keep for themselves."""


@dataclass(frozen=True)
class BoundScore:
    call: Function
    generators: list[Held]
    """Those that it keeps for itself."""


class Program:
    """What an actor runs."""

    def __init__(self, study: Study) -> None:
        self.study = study
        generate = python_function(study.generator)
        self.generate, self.score = _with_own_defaults(generate, 2), bound_score(study)
        score = _score(study)
        self.methods = {name: _bind(name, method, score) for name, method in study.methods.items()}
        self.surroundings = study_modules.surroundings
        self.holdings = Holdings(*map(import_function, study.references))
        self._data = Streams()
        self._fixed = Streams() if _wants_fixed(generate) else None
        cell_type = _cell_type(generate)
        self.generators = Holdings(generate).generators
        """Those that the generator keeps for itself."""
        self._adapter = TypeAdapter[Any](cell_type) if cell_type else None
        if cell_type and getattr(cell_type, "model_config", {}).get("extra") != "allow":
            fields = cell_defaults(generate)
            for name in [*study.factors, *study.settings]:
                if name not in fields:
                    raise unknown("factor or setting", name, fields)

    def cell(self, cell: Cell) -> Any:
        """The generator's first argument."""
        try:
            return self._cell_maker(cell)()
        except ValidationError as error:
            reason = explain(error)
        except RaysimError as error:
            reason = str(error)
        raise RaysimError(f"Impossible cell ({self.study.describe(cell)}): {reason}")

    def key(self, cell: Cell, method: str | None = None) -> Key:
        return cell_key(self.study, cell, method)

    def generator(self, cell: Cell) -> Callable[[int], Any]:
        """From a replication's number to what the study's generator returns for it in a run."""
        generate = self.generation(cell)

        def in_surroundings(rep: int) -> Any:
            with self.surroundings.entered(self.holdings.generators):
                return generate(rep, True)

        return in_surroundings

    def generation(self, cell: Cell) -> Callable[[int, bool], Any]:
        """As `generator`, within the surroundings. The flag has the global generators seeded."""
        new_cell, key, fresh = self._cell_maker(cell), self.key(cell), self.surroundings.fresh
        fixed_key = stream_key(self.study.seed_of_fixed, {}) if self._fixed else key

        def generate(rep: int, seed_globals: bool) -> Any:
            if seed_globals:
                global_streams.seed(key, rep, self.generators)
            run, rng = fresh().run, self._data.at(key, rep)
            if self._fixed is None:
                return run(self.generate, run(new_cell), rng)
            # Replications count from 1, so stream 0 is no replication's.
            return run(self.generate, run(new_cell), rng, fixed_rng=self._fixed.at(fixed_key, 0))

        return generate

    def used_rng(self) -> bool:
        """Whether the generator's last call drew from its `rng`."""
        return self._data.was_used()

    def check_cells(self) -> None:
        if self._adapter:
            with self.surroundings.entered(self.holdings.generators):
                for cell in self.study.cells():
                    self.cell(cell)

    def _cell_maker(self, cell: Cell) -> Callable[[], Any]:
        """Each replication gets a cell of its own, so that none can change it for the next."""
        values = self.study.settings | self.study.values(cell)
        if self._adapter is None:
            return partial(Values, **{name: immutable(value) for name, value in values.items()})
        validate, content = self._adapter.validate_python, pickle.dumps(values)
        return lambda: validate(pickle.loads(content))


def bound_score(study: Study) -> BoundScore:
    score = _score(study)
    try:
        inspect.signature(score).bind("estimates", "truth")
    except TypeError:
        raise RaysimError("The score must take two arguments: score(estimates, truth).") from None
    return BoundScore(_with_own_defaults(score, 2), Holdings(score).generators)


def _score(study: Study) -> Function:
    return python_function(study.score) if study.score else score_named


def cell_defaults(generate: Function) -> dict[str, Any]:
    """The fields of the generator's cell type, with their defaults."""
    cell_type = _cell_type(generate)
    if cell_type is None:
        return {}
    if issubclass(cell_type, BaseModel):
        return {
            field.alias or name: field.default for name, field in cell_type.model_fields.items()
        }
    return {field.name: field.default for field in dataclasses.fields(cell_type)}


def method_defaults(function: Function) -> dict[str, Any]:
    """A method's settings with their defaults: its parameters but the data, `rng` and `truth`."""
    return {
        parameter.name: parameter.default
        for parameter in list(inspect.signature(function).parameters.values())[1:]
        if parameter.name not in ("rng", "truth")
        and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _wants_fixed(generate: Function) -> bool:
    return "fixed_rng" in inspect.signature(generate).parameters


def _cell_type(generate: Function) -> type[Any] | None:
    extras = {"fixed_rng": None} if _wants_fixed(generate) else {}
    try:
        arguments = inspect.signature(generate).bind("cell", "rng", **extras).arguments
    except TypeError:
        raise RaysimError(
            "The generator must take two arguments: generate(cell, rng). A third may be fixed_rng."
        ) from None
    hint = _hint(generate, next(iter(arguments)))
    is_model = isinstance(hint, type) and (
        issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint)
    )
    return hint if is_model else None


def _bind(name: str, method: Method, score: Function) -> BoundMethod:
    function = import_function(method.function)
    parameters = inspect.signature(function).parameters
    if not parameters:
        raise RaysimError(f"The method {name!r} must take the data as its first argument.")
    defaults = method_defaults(function)
    conditions = method.oracle if isinstance(method.oracle, dict) else {}
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in [*method.settings, *conditions]:
            if not defaults:
                raise RaysimError(f"The method {name!r} takes no settings. Remove {key} from it.")
            if key not in defaults:
                raise unknown(f"setting of the method {name!r}:", key, defaults)
    settings = _typed_settings(name, function, method.settings)
    resolved = defaults | method.settings
    is_oracle = bool(method.oracle) and all(
        canonical(resolved.get(key)) == canonical(value) for key, value in conditions.items()
    )
    if "truth" in parameters and not is_oracle and parameters["truth"].default is REQUIRED:
        raise RaysimError(
            f"The method {name!r} asks for the truth. If it may see it, say `oracle = true` "
            "in its table of the study file."
        )
    call = _with_own_defaults(function, 1)
    if any(isinstance(value, list | dict) for value in method.settings.values()):
        call = partial(_with_new_settings, call, settings)
    elif method.settings:
        call = partial(call, **settings())
    gets_truth = is_oracle and "truth" in parameters
    return BoundMethod(call, "rng" in parameters, gets_truth, Holdings(function, score).generators)


def _with_new_settings(
    function: Function, settings: Callable[[], dict[str, Any]], data: Any, /, **extras: Any
) -> Any:
    return function(data, **settings(), **extras)


def _with_own_defaults(function: Function, n_positional: int) -> Function:
    """The function, with each call getting its own copy of any default that it could change."""
    parameters = list(inspect.signature(function).parameters.values())[n_positional:]
    mutable = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind != parameter.POSITIONAL_ONLY and is_mutable(parameter.default)
    }

    def call(*arguments: Any, **given: Any) -> Any:
        own = {name: own_copy(value) for name, value in mutable.items() if name not in given}
        return function(*arguments, **own, **given)

    return call if mutable else function


def _typed_settings(
    name: str, function: Function, given: Mapping[str, Any]
) -> Callable[[], dict[str, Any]]:
    """What makes a method's settings anew, in the types of their annotations."""
    # Aliases let a setting have any name, even one that pydantic keeps for itself.
    wanted = [
        key
        for key, default in method_defaults(function).items()
        if key in given or default is REQUIRED
    ]
    fields: dict[str, Any] = {f"field_{i}": _hint(function, key) for i, key in enumerate(wanted)}
    aliases = dict(zip(fields, wanted, strict=True))
    config = ConfigDict(arbitrary_types_allowed=True, alias_generator=aliases.__getitem__)
    settings = {key: immutable(value) for key, value in given.items()}
    model: type[BaseModel] = create_model("Settings", __config__=config, **fields)

    def typed() -> dict[str, Any]:
        return settings | {aliases[field]: value for field, value in model.model_validate(settings)}

    try:
        typed()
    except ValidationError as error:
        raise RaysimError(f"The method {name!r}: {explain(error)}") from None
    return typed


def _hint(function: Function, name: str) -> Any:
    """One parameter's type. The others' may name things imported only for a type checker."""
    function = inspect.unwrap(function)
    annotation = inspect.signature(function).parameters[name].annotation
    if annotation is REQUIRED:
        return Any
    holder = SimpleNamespace(__annotations__={name: annotation})
    try:
        return get_type_hints(holder, getattr(function, "__globals__", {}), None, True)[name]
    except NameError:
        return Any
