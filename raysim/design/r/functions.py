"""A function in an R file, which the rest of raysim treats as it does one of Python's."""

import re
import sys
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import numpy as np

from raysim.design.r.session import RError, Session
from raysim.errors import ProcessDied, RaysimError, unknown

_WORD = re.compile(r"[\w.]+")
_LOADING = re.compile(r"(suppress\w+\()*(library|require|source)\(")
_STATE_WORDS = 624
"""The size of the state of R's generator."""


class RFunction:
    def __init__(self, session: Session, file: str, name: str) -> None:
        self._session, self._file, self.__name__ = session, file, name
        if not (session.folder / file).is_file():
            raise RaysimError(f"There is no {file} for {name}. Paths start from {session.folder}.")
        try:
            (session.folder / file).read_bytes().decode()
        except UnicodeDecodeError:
            raise RaysimError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        printed: list[str] = []
        try:
            self._script = session.ask({"file": file}, printed.append)
        except (RError, ProcessDied) as error:
            said = "".join(printed)[-2000:] * isinstance(error, ProcessDied)
            raise RaysimError(f"Sourcing {file} failed: {error}\n{said}".rstrip()) from None
        session.sources |= {path: path.read_bytes() for path in self.files}
        functions = dict(self._script["functions"])
        if name not in functions:
            raise unknown(f"function of {file}:", name, functions)
        self.__signature__ = _signature(dict(functions[name]))

    def __call__(self, data: Any, /, *, rng: np.random.Generator, **settings: Any) -> Any:
        seed = rng.integers(1 - 2**31, 2**31, _STATE_WORDS, np.int32)
        request = {"file": self._file, "name": self.__name__, "seed": seed}
        return self._session.ask(request | {"data": data, "settings": settings}, sys.stdout.write)

    def load_packages(self) -> None:
        """Those that the file names. That takes seconds, which are no replication's."""
        self._session.prepare({"file": self._file, "packages": ["base", *self._script["packages"]]})

    @property
    def files(self) -> list[Path]:
        """Its own, and those that it sources."""
        return [Path(file) for file in self._script["files"]]

    @property
    def versions(self) -> dict[str, str]:
        """Of R and the packages that the file names."""
        found = self._script["versions"]
        return {name if name == "R" else f"R {name}": found[name] for name in found}

    def statements(self) -> list[str]:
        """Those that can bear on it, as R spells them. Loading a package or a file is none.

        A definition counts if its name is mentioned, or may be reached by dispatch.
        """
        script = self._script
        every = list(zip(script["targets"], script["texts"], strict=True))
        words, found = {self.__name__, *script["dispatched"]}, list[str]()
        while True:
            texts = [
                text
                for target, text in every
                if target in words or not (_WORD.fullmatch(target) or _LOADING.match(text))
            ]
            if texts == found:
                return found
            found, words = texts, words.union(*map(_WORD.findall, texts))


def _signature(formals: dict[str, dict[str, Any]]) -> Signature:
    """The data, the settings and `rng`, from which R's generator is seeded."""
    if not formals:
        return Signature()
    parameters = [Parameter("_data", Parameter.POSITIONAL_ONLY)]
    for name, formal in list(formals.items())[1:]:
        if name not in ("...", "rng"):
            default = formal.get("default", Parameter.empty)
            parameters.append(Parameter("setting", Parameter.KEYWORD_ONLY, default=default))
            # Python would refuse such names as `max.iter` and `lambda`.
            parameters[-1]._name = name  # type: ignore[attr-defined]
    parameters.append(Parameter("rng", Parameter.KEYWORD_ONLY))
    if "..." in formals:
        parameters.append(Parameter("_others", Parameter.VAR_KEYWORD))
    return Signature(parameters)
