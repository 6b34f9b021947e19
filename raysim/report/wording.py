"""Words for a study's names and values, as a paper would print them."""

import json
import re
from collections.abc import Iterable

from raysim.design.study import Study
from raysim.report.notes import Notes

_MEASURES = {
    "mean_estimate": "Mean estimate",
    "relative_bias": "Relative bias",
    "bias": "Bias",
    "mse": "MSE",
    "rmse_of_mean": "RMSE of the mean",
    "rmse": "RMSE",
    "empirical_se": "Empirical SE",
    "model_se_error": "Relative error of the model SE",
    "model_se": "Model SE",
    "coverage": "Coverage",
    "absolute_bias": "Mean absolute bias",
    "interval_width": "Interval width",
    "rejection": "Rejection rate",
    "convergence": "Convergence rate",
    "seconds": "Seconds per replication",
}
_OF_METRICS = ("bias", "rmse_of_mean", "rmse", "coverage")
_HEADINGS = ("Outcome", "Method", "Estimand", "Converged", "Failed", *_MEASURES.values())


class Wording:
    """Two names never get the same words, for they become columns and selectors."""

    def __init__(self, study: Study, notes: Notes, measures: Iterable[str]) -> None:
        self._notes = notes
        self._measures = _distinct({name: self._measure(name) for name in measures})
        self.factors = _distinct(
            {name: self.name(name) for name in study.factors},
            taken=[*_HEADINGS, *self._measures.values()],
        )
        self.methods = _distinct({name: notes.labels.get(name, name) for name in study.methods})

    def name(self, name: str) -> str:
        if name in self._notes.labels:
            return self._notes.labels[name]
        if not name.replace(" ", "_").isidentifier():
            return name
        if name.startswith("n_"):
            name = f"number of {name[2:]}"
        words = name.replace("_", " ")
        return words[0].upper() + words[1:] if len(words) > 2 and words.isascii() else words

    def estimand(self, name: str) -> str:
        return self._notes.estimands.get(name, name)

    def outcome(self, measure: str, parameter: str = "") -> str:
        words = self._measures.get(measure) or self._measure(measure)
        return f"{words}, {self.estimand(parameter)}" if parameter else words

    def term(self, term: str) -> str:
        # A factor's own name may have a colon in it.
        whole = [re.escape(name) for name in self.factors if ":" in name]
        names = re.findall("|".join([*whole, "[^:]+"]), term)
        return " × ".join(self.factors.get(name) or self.name(name) for name in names)

    def _measure(self, name: str) -> str:
        kind, subject = measure_parts(name)
        if name in self._notes.labels or not kind:
            return self.name(name)
        if not subject:
            return _MEASURES[kind]
        return f"{_MEASURES[kind]}, {self._notes.estimands.get(subject, subject.replace('_', ' '))}"


def measure_parts(name: str) -> tuple[str, str]:
    """`bias_theta` is the `bias` of `theta`. A plain metric's mean is of no kind."""
    if name in _MEASURES:
        return name, ""
    kind = next((kind for kind in _OF_METRICS if name.startswith(f"{kind}_")), "")
    return kind, name.removeprefix(f"{kind}_") if kind else ""


def kind_words(kind: str) -> str:
    return in_sentence(_MEASURES[kind])


def in_sentence(label: str) -> str:
    """A label without its capital, unless that begins an abbreviation."""
    return label[0].lower() + label[1:] if label[1:2].islower() else label


def value_words(value: object) -> str:
    if isinstance(value, list) and len(value) > 8:
        return f"{len(value):,} values"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(items: Iterable[object], most: int = 12) -> str:
    """`a, b and c`."""
    values = list(items)
    if len(values) > most:
        values[most - 1 :] = [f"{len(values) - most + 1:,} more"]
    texts = list(map(value_words, values))
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def _distinct(labels: dict[str, str], taken: Iterable[str] = ()) -> dict[str, str]:
    used = set(taken)
    distinct = {}
    for name, label in labels.items():
        while label in used:
            label = f"{label} ({name})"
        used.add(label)
        distinct[name] = label
    return distinct
