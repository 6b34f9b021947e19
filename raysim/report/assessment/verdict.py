"""What a manager needs to know about a test, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raysim.errors import listed
from raysim.report.assessment.findings import Findings

_Z = 1.96
_USES = {
    0.9: "enough for decisions about single persons",
    0.8: "enough to report single persons' scores, with their margin",
    0.6: "enough to compare groups, but too low for decisions about single persons",
}
_NO_USE = "too low to say anything about single persons"
# Usual limits, each of which an item must also pass beyond chance.
_INFIT, _RMSD, _ITEM_REST, _Q3, _EXTREME = 1.2, 0.08, 0.15, 0.2, 0.02
_LEAST_CHOSEN = 30


def on_reliability(found: Findings) -> list[str]:
    sentences = []
    for factor, reliability, error in found.precision.itertuples():
        subject = f"The score in {factor}" if len(found.precision) > 1 else "The test"
        use = next((use for least, use in _USES.items() if round(reliability, 2) >= least), _NO_USE)
        sentences.append(
            f"{subject} has a reliability of {reliability:.2f}, which is {use}. A typical person's "
            f"score is within {_figure(_Z * error)} of their true one, 19 times in 20."
        )
    return sentences


def on_items(found: Findings) -> dict[str, str]:
    """The items to look at with their reasons, those with the most first."""
    reasons: dict[str, list[str]] = {}
    for names, reason in _concerns(found):
        for name in names:
            reasons.setdefault(name, []).append(reason)
    ordered = sorted(reasons.items(), key=lambda pair: -len(pair[1]))
    return {name: "; ".join(own) for name, own in ordered}


def _concerns(found: Findings) -> Iterator[tuple["pd.Index[str] | list[str]", str]]:
    items, options = found.items, found.distractors
    chance, along = items["answers"] ** -0.5, items["item_rest"] * items["direction"]
    opposed = items["item_rest"] < -2 * chance
    yield items.index[opposed], "abler persons score lower on it, so check its key or wording"
    if len(options):
        keyed = options[options["is_key"]].groupby("item")["mean_theta"].max()
        is_abler = options["mean_theta"] > options["item"].map(keyed)
        for row in options[is_abler & (options["n_persons"] >= _LEAST_CHOSEN)].to_dict("records"):
            yield (
                [row["item"]],
                f"those who chose {row['option']} are abler than those who chose the key",
            )
    is_weak = along + chance < min(_ITEM_REST, along.median() / 2)
    yield items.index[is_weak & ~opposed], "it hardly tells stronger from weaker persons"
    is_noisy = items["infit"] > np.maximum(_INFIT, 1 + 4 * chance)
    is_off = items["rmsd"] > np.maximum(_RMSD, 2 * chance)
    where = " in every group" if found.distribution["group"].nunique() > 1 else ""
    yield items.index[is_noisy | is_off], f"its answers don't follow the model{where}"
    share = items["proportion"]
    yield items.index[share > 1 - _EXTREME], "nearly everybody gets its top score"
    yield items.index[share < _EXTREME], "nearly nobody scores on it"
    if len(found.anchors):
        yield found.anchors.index[found.anchors["drifts"]], "it has drifted since the earlier form"
    partners: dict[str, list[str]] = {}
    for first, second, q3 in found.pairs.itertuples(index=False):
        if q3 > max(_Q3, 4 * chance[[first, second]].max()):
            partners.setdefault(first, []).append(second)
    for name, others in partners.items():
        yield [name], f"it has more in common with {listed(others)} than ability explains"


def on_groups(found: Findings) -> list[str]:
    sentences = []
    for factor, rows in found.distribution.groupby("factor", sort=False):
        reference, first = rows["group"].iloc[0], rows.iloc[:2].set_index("statistic")["estimate"]
        gaps = rows[rows["statistic"] == "gap"].sort_values("estimate", key=abs, ascending=False)
        where = f"In {factor}, " if found.distribution["factor"].nunique() > 1 else ""
        is_clear = gaps["estimate"].abs() > _Z * gaps["se"]
        for group, gap, se in gaps.loc[is_clear, ["group", "estimate", "se"]].head(8).to_numpy():
            sentences.append(
                f"{where}{'t' if where else 'T'}he group {group} averages {_figure(abs(gap))} "
                f"{'above' if gap > 0 else 'below'} the group {reference}, give or take "
                f"{_figure(_Z * se)}. That is {abs(gap) / first['sd']:.2f} standard deviations."
            )
        if (further := is_clear.sum() - 8) > 0:
            differ = "group differs" if further == 1 else "groups differ"
            sentences.append(f"{where}{further} more {differ} from the group {reference} by less.")
        if not is_clear.all():
            alike = listed(gaps.loc[~is_clear, "group"], 8)
            sentences.append(f"{where}{alike} can't be told from {reference} on average.")
    return sentences


def _figure(value: float) -> str:
    return f"{value:,.0f} points" if value >= 10 else f"{value:.2g}"
