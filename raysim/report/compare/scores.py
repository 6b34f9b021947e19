"""The sections on persons' scores: added value, person fit, correlations and reliability."""

from typing import Any

import pandas as pd

from raysim.report.blocks import Block, Figure, Table, Views
from raysim.report.charts import compare as charts

_FLAGS = {"misfit": "Misfit: Zh below −2", "overfit": "Overfit: Zh above 2"}
# A wider matrix has no room for its numbers.
_MOST_NUMBERED = 33


def first(models: "pd.Series[str]", recommended: str | None) -> "pd.Series[Any]":
    """The models as categories, so that a selector starts at the recommended one."""
    order = sorted(models.unique(), key=lambda name: name != recommended)
    return models.astype(pd.CategoricalDtype(order))


def factor_names(
    rows: pd.DataFrame, model: str = "model", factor: str = "factor"
) -> "pd.Series[str]":
    """A score is its model's name, and its factor's unless that is the only one."""
    return rows[model].where(rows[factor] == "theta", rows[model] + ": " + rows[factor])


def added_value(prmse: pd.DataFrame) -> list[Block]:
    if not len(prmse):
        return []
    if prmse["adds_value"].isna().all():
        return ["There is no PRMSE for any domain, for the reason given in the verdict."]
    table = pd.DataFrame(
        {
            "Domain": prmse["domain"],
            "Basis": prmse.get("model", prmse["basis"]).fillna(prmse["basis"]),
            "From the subscore": prmse["subscore"],
            "From the total": prmse["total"],
            "From both": prmse["augmented"],
            "Adds value": prmse["adds_value"].map({True: "yes", False: "no"}).fillna("can't tell"),
        }
    )
    return [
        "PRMSE is the share of the variance of a domain's true score that an observed score "
        "explains. A subscore adds value if it explains more than the total does (Haberman, 2008; "
        "for the model, Haberman and Sinharay, 2010). A testlet's own variance counts as error.",
        Table("prmse", "PRMSE of each domain.", table),
    ]


def person_fit(misfit: pd.DataFrame, recommended: str | None) -> list[Block]:
    keys = misfit[["scope", "model", "grouping", "group", "n_persons"]]
    rows = pd.concat(
        keys.assign(flag=title, observed=misfit[flag], expected=misfit[f"expected_{flag}"])
        for flag, title in _FLAGS.items()
    )
    rows["lower"], rows["upper"] = _interval(rows["observed"], rows["n_persons"])
    overall = rows["grouping"] == rows["grouping"].iloc[0]
    blocks: list[Block] = [
        "Zh is low for a person whose answers are erratic for their score, and high for one whose "
        "answers are too regular. At estimated scores it is not standard normal, so judge each "
        "share against the one expected if the model were true, which comes from simulated "
        "persons with like scores and numbers of answers.",
        Views(
            "misfit",
            "Persons who misfit and overfit. A bar is the observed share, with a line for its 95% "
            "interval, and a black mark is the expected one.",
            rows[overall],
            {"Items": "scope"},
            lambda rows, _: charts.misfit(rows, "model"),
        ),
    ]
    if not overall.all():
        grouped = rows[~overall].assign(model=lambda rows: first(rows["model"], recommended))
        grouped["group"] += grouped["n_persons"].map(" ({:,.0f})".format)
        blocks.append(
            Views(
                "misfit-by-group",
                "The same in each group, with its number of persons.",
                grouped,
                {"Model": "model", "By": "grouping"},
                lambda rows, _: charts.misfit(rows, "group"),
            )
        )
    shares = {"misfit": "Misfit", "expected_misfit": "Misfit expected"}
    shares |= {"overfit": "Overfit", "expected_overfit": "Overfit expected"}
    table = pd.DataFrame(
        {
            "Model": first(misfit["model"], recommended),
            "By": misfit["grouping"].mask(misfit["grouping"] == misfit["grouping"].iloc[0]),
            "Group": misfit["group"],
            "Persons": misfit["n_persons"],
            **{heading: misfit[name] for name, heading in shares.items()},
        }
    )
    selectors = ["Model"]
    if overall.all():
        table.insert(0, "Items", misfit["scope"])
        table, selectors = table.drop(columns=["By", "Group"]), ["Items"]
    shown = table.assign(**{name: table[name].map("{:.2%}".format) for name in shares.values()})
    caption = "The shares of misfit and overfit."
    return [*blocks, Table("misfit-shares", caption, shown, selectors, table)]


def _interval(share: "pd.Series[float]", n: "pd.Series[int]") -> tuple[Any, Any]:
    """Wilson's 95% interval, which holds for a handful of cases too."""
    pull = 1.96**2 / n
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def correlations(pairs: pd.DataFrame, factors: pd.DataFrame) -> list[Block]:
    if not len(pairs):
        return []
    one, other = (factor_names(pairs, f"model_{k}", f"factor_{k}") for k in (1, 2))
    known = dict(zip(zip(one, other, strict=True), pairs["correlation"], strict=True))
    names = factor_names(factors)
    primary, specific = (
        names[factors["kind"] == kind].tolist() for kind in ("primary", "specific")
    )

    def figure(name: str, caption: str, down: list[str]) -> Figure:
        cells = [(a, b, known.get((a, b), known.get((b, a), 1.0))) for a in down for b in primary]
        rows = pd.DataFrame(cells, columns=["down", "across", "correlation"]).dropna()
        rows["label"] = (rows["correlation"] * 100).map("{:z.0f}".format)
        return Figure(name, caption, charts.correlations(rows, len(primary) <= _MOST_NUMBERED))

    caption = "Pearson correlations among the MAP scores of all primary factors, in hundredths."
    blocks: list[Block] = [figure("correlations", caption, primary)]
    if specific:
        caption = "The same between specific factors, in rows, and primary ones."
        blocks.append(figure("specific-correlations", caption, specific))
    return blocks


def reliability(factors: pd.DataFrame) -> list[Block]:
    figures = factors["reliability"].map("{:.3f}".format)
    texts = figures.where(factors["factor"] == "theta", factors["factor"] + " " + figures)
    by_kind = {
        f"{kind.capitalize()} factors": texts.where(factors["kind"] == kind)
        .groupby(factors["model"], sort=False)
        .agg(lambda texts: " · ".join(texts.dropna()))
        for kind in factors["kind"].unique()
    }
    table = pd.DataFrame(by_kind).reset_index(names="Model")
    scopes = factors.drop_duplicates("model")["scope"].reset_index(drop=True)
    table["Items"] = scopes.where(scopes == scopes[0], "each domain alone")
    numbers = factors[["model", "factor", "kind", "reliability"]].rename(columns=str.capitalize)
    numbers["Items"] = factors["model"].map(table.set_index("Model")["Items"])
    caption = "Empirical reliability of MAP scores: var(score) / (var(score) + mean(SE²))."
    return [
        Table("reliability", caption, table, ["Items"], numbers),
        "A model that leaves out testlets which matter overstates its reliability. With correlated "
        "factors a domain's score borrows from the other domains, so a high reliability doesn't "
        "show that it adds value.",
    ]
