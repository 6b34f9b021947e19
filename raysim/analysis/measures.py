"""The performance measures. Each is a function of the mean of one term over replications."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from raysim.analysis.results import Results, quoted
from raysim.errors import unknown


@dataclass(frozen=True)
class Measure:
    """`queries/measures.sql` turns these definitions into values and their MCSEs."""

    name: str
    term: str
    """What one replication contributes, as it is called in a table."""
    sql: str
    rule: Literal["mean", "rate", "root", "root_n_less_1"] = "mean"
    of_parameter: bool = False
    """Whether the term comes from a named estimate, and not from a metric."""
    jackknifed: bool = False
    by_default: bool = True

    @property
    def spread_sql(self) -> str:
        """The term whose spread gives the MCSE."""
        return f"{self.sql}_jackknife" if self.jackknifed else self.sql


CONVERGENCE = Measure("convergence", "converged", "r.status = 'ok'", "rate")
"""The one measure that counts failed replications too."""

KEPT = Measure("kept replications", "kept", "true", by_default=False)
"""Its count is that of the replications that every method converged on."""

ABSOLUTE_BIAS = "absolute_bias"
"""The mean over an array's elements of |bias|, in which opposite signs don't cancel."""

_COUNTS = ("reps", "failed", "dropped")

_OF_ESTIMATES = [
    replace(measure, of_parameter=True)
    for measure in [
        Measure("mean_estimate", "estimate", "estimate"),
        Measure("bias", "error", "error"),
        Measure(ABSOLUTE_BIAS, "aligned_error", "aligned_error"),
        Measure("relative_bias", "relative_error", "relative_error"),
        Measure("mse", "squared_error", "squared_error"),
        Measure("rmse", "squared_error", "squared_error", "root"),
        Measure("empirical_se", "empirical_se", "empirical_se", jackknifed=True),
        Measure("model_se", "squared_se", "squared_se", "root"),
        Measure("model_se_error", "model_se_error", "model_se_error", jackknifed=True),
        Measure("coverage", "covered", "covered", "rate"),
        Measure("interval_width", "width", "width"),
        Measure("rejection", "rejected", "rejected", "rate"),
        Measure("se", "se", "se", by_default=False),
    ]
]


def catalogue(results: Results) -> dict[str, Measure]:
    """Every measure that these results allow, and the mean of every term under its own name."""
    measures = [
        *_of_estimates(results),
        *(measure for metric in results.metrics for measure in _of_metric(metric)),
        Measure(
            "seconds", "seconds", "CASE WHEN r.status = 'ok' THEN r.seconds END", by_default=False
        ),
    ]
    found: dict[str, Measure] = {}
    taken = {*_COUNTS, *_columns(CONVERGENCE.name), KEPT.name}
    for measure in measures:
        name = measure.name
        while taken & _columns(name):
            name = f"mean_{name}"
        found[name] = replace(measure, name=name)
        taken |= _columns(name)
    found[CONVERGENCE.name] = CONVERGENCE
    for measure in measures:
        alias = replace(measure, name=measure.term, rule="mean", by_default=False)
        if measure.term not in taken:
            found.setdefault(measure.term, alias)
    return found


def _columns(name: str) -> set[str]:
    """A measure's columns in a summary."""
    return {name, f"{name}_mcse", f"{name}_n"}


def choose(
    known: dict[str, Measure], names: Iterable[str] | None, kind: str = "measure"
) -> list[Measure]:
    """The measures with these names, or else the default ones."""
    if not names:
        return [measure for measure in known.values() if measure.by_default]
    chosen = list(dict.fromkeys(names))
    for name in chosen:
        if name not in known:
            raise unknown(kind, name, known)
    return [known[name] for name in chosen]


def main_outcomes(known: dict[str, Measure], named: Sequence[str] = ()) -> list[str]:
    """What a study is about: see `leading`."""
    return leading(
        [measure.name for measure in choose(known, None)], [n for n in named if n in known]
    )


def with_absolute_bias(main: Sequence[str], names: Container[str]) -> list[str]:
    """For a reader, the bias of an array never stands alone."""
    pair = ["bias", ABSOLUTE_BIAS] if ABSOLUTE_BIAS in names else ["bias"]
    return list(dict.fromkeys(n for name in main for n in (pair if name == "bias" else [name])))


def leading(names: Sequence[str], named: Sequence[str]) -> list[str]:
    """The `named` outcomes and the RMSE of each bias among them, or else every bias and RMSE."""
    rmse = [name.replace("bias", "rmse", 1) for name in named if name.partition("_")[0] == "bias"]
    usual = [name for name in names if name.partition("_")[0] in ("bias", "rmse")]
    return (
        list(dict.fromkeys([*named, *(name for name in rmse if name in names)]))
        or usual
        or [name for name in names if name != CONVERGENCE.name]
        or [CONVERGENCE.name]
    )


def _of_estimates(results: Results) -> list[Measure]:
    measures = [m for m in _OF_ESTIMATES if m.name != ABSOLUTE_BIAS or results.pools_elements]
    if results.has_estimates("estimate - truth IS NOT NULL"):
        return measures
    if not results.has_estimates():
        return []
    need_truth = ("bias", ABSOLUTE_BIAS, "relative_bias", "mse", "rmse")
    return [replace(m, by_default=False) if m.name in need_truth else m for m in measures]


def _of_metric(metric: str) -> list[Measure]:
    column = f"r.{quoted(metric)}"
    meaning, _, subject = metric.partition("_")
    if subject and meaning == "error":
        square = f"{column} * {column}"
        return [
            Measure(f"bias_{subject}", metric, column),
            Measure(f"rmse_of_mean_{subject}", f"squared_{metric}", square, "root_n_less_1"),
        ]
    if subject and meaning == "mse":
        return [Measure(f"rmse_{subject}", metric, column, "root")]
    if subject and meaning == "cover":
        return [Measure(f"coverage_{subject}", metric, column)]
    return [Measure(metric, metric, column)]
