"""A study file and a module for the user to edit, which run as they are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomlkit

from raysim.design.overrides import plain
from raysim.design.program import Program
from raysim.design.study import Study
from raysim.design.study_file import built_in_studies, from_document
from raysim.errors import RaysimError, listed, unknown
from raysim.tables.destinations import check_outputs

if TYPE_CHECKING:
    from raysim.workflows.fit.inputs import Table

STUDY_FILE = "study.toml"

_STUDY = """\
name = "my-study"
seed = 1
# Replications of each cell. Raise it later, and only the new ones are computed.
reps = 1000
# module:function. Modules are looked for beside this file.
generator = "my_study:generate"
# Leave some cells out, or use the same random numbers at every level of a factor:
# exclude = [{ n = 20, tails = "heavy" }]
# common = ["n"]

# Every combination of levels is a cell. Levels are a list, or have names.
[factors]
n = [20, 100]
tails = { light = 30, heavy = 3 }

# The same in every cell.
[settings]
mu = 0.5

[methods.mean]
function = "my_study:mean"

# A method's other keys are passed to its function.
[methods.trimmed]
function = "my_study:trimmed"
share = 0.2
"""

_MODULE = '''\
"""Is a trimmed mean a better estimate of location than the mean?"""

from scipy import stats

from raysim import Estimate


def generate(cell, rng):
    """The data, and the true value of each parameter. Take all randomness from `rng`."""
    return cell.mu + rng.standard_t(cell.tails, cell.n), {"mu": cell.mu}


def mean(data):
    """An estimate of each parameter. With a standard error, coverage is reported too."""
    return {"mu": Estimate(data.mean(), se=stats.sem(data))}


def trimmed(data, *, share: float):
    return {"mu": stats.trim_mean(data, share)}
'''

_OWN_TABLE = """
# A method of your own. It runs when --method names it, or always once `optional` is removed.
[methods.mine]
function = "my_methods:mine"
optional = true
"""

_OWN_MODULE = '''\
"""A method of your own for the study {study}."""

from {module} import {function}


def mine(data):
    """Gets the same data as the study's other methods, and returns what they return."""
    return {function}({arguments})
'''


def init(
    study: str | None = None,
    *,
    out: str | os.PathLike[str] = ".",
    like: "Table | None" = None,
    **layout: Any,
) -> list[Path]:
    """Write a study file and its module into the folder `out`, and return their paths.

    `study` is a built-in study to start from. `like` is a file or data frame whose shape it should
    take, and `layout` says how to read that, with the keywords of `raysim.fit`. A study like a log
    gets two more files: a generator, and the log's dynamic model.
    """
    if layout and like is None:
        raise RaysimError(f"These describe the file of --like, so give one: {listed(layout)}.")
    if like is not None:
        study = study or ("subscores" if "items" in layout else "multi-attempt")
    if study is not None and study not in built_in_studies():
        raise unknown("built-in study", study, built_in_studies())
    folder = Path(out).expanduser()
    paths = [folder / STUDY_FILE, folder / ("my_methods.py" if study else "my_study.py")]
    if like is not None and study == "multi-attempt":
        from raysim.workflows.study.look_alike.multi_attempt import FIT_FILE, MODULE_FILE

        paths += [folder / MODULE_FILE, folder / FIT_FILE]
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise RaysimError(f"This would replace {listed(taken)}. Choose another folder with --out.")
    check_outputs(paths)
    texts = _from_built_in(study, like, layout) if study else [_STUDY, _MODULE]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in zip(paths, texts, strict=True):
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise RaysimError(f"Can't write in {folder}: {error.strerror}.") from None
    return paths


def _from_built_in(study: str, like: "Table | None", layout: Mapping[str, Any]) -> list[str]:
    """The text of the study file, of its module, and of any further files."""
    source = built_in_studies()[study]
    further: list[str] = []
    document = tomlkit.parse(source.read_text(encoding="utf-8"))
    # Under the built-in name, an edited study would collide with the built-in one's run.
    document["name"] = f"my-{study}"
    if like is not None and study == "multi-attempt":
        from raysim.workflows.study.look_alike.multi_attempt import like_log

        document, further = like_log(document, like, **layout)
    elif like is not None:
        from raysim.workflows.study.look_alike import overrides

        for key, value in plain(overrides(study, like, **layout)).items():
            _assign(document, key, value)
        document.pop("simulate", None)
        Program(
            from_document(document.unwrap(), f"{study} like your data", source.parent)
        ).check_cells()
    module = _own_module(study, from_document(document.unwrap(), study, source.parent))
    return [tomlkit.dumps(document) + _OWN_TABLE, module, *further]


def _assign(document: Any, key: str, value: Any) -> None:
    """Set a factor's levels, a setting of the generator, or one of the methods that have it."""
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        value = inline
    owners = [table for table in document["methods"].values() if key in table]
    if key in document.get("factors", ()):
        document["factors"][key] = value if isinstance(value, list | dict) else [value]
    elif owners and key not in document.get("settings", ()):
        for table in owners:
            table[key] = value
    else:
        document.setdefault("settings", tomlkit.table())[key] = value


def _own_module(study: str, design: Study) -> str:
    model = next(method for method in design.methods.values() if method.oracle is not True)
    module, _, function = model.function.partition(":")
    arguments = ", ".join(["data", *(f"{k}={v!r}" for k, v in model.settings.items())])
    return _OWN_MODULE.format(study=study, module=module, function=function, arguments=arguments)
