"""The sections on the models: their structures, their ranking and their fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from raysim.report.blocks import Block, Bullets, Figure, Table, Views
from raysim.report.charts import compare as charts
from raysim.report.compare.diagrams import diagram_rows

CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "sabic": "SABIC"}
_INDICES = {"rmsea": "RMSEA", "srmsr": "SRMSR", "cfi": "CFI", "tli": "TLI"}
_NAMES = {"scope": "Items", "model": "Model"}


def structures(tables: Mapping[str, pd.DataFrame]) -> list[Block]:
    caption = (
        "The structures. Circles are factors, and boxes the items of a testlet or domain. An arc "
        "is a correlation, and a dashed path reaches only some of a box's items."
    )
    figure = Figure("structures", caption, charts.diagrams(diagram_rows(tables["structures"])))
    reasons = [f"Left out: {name}. {reason}" for name, reason in tables["left_out"].to_numpy()]
    return [figure, Bullets(reasons)] if reasons else [figure]


def ranking(models: pd.DataFrame) -> list[Block]:
    ranked = models[models["rank"].notna()]
    standing = np.select(
        [ranked["rank"].eq(1).to_numpy(bool), ranked["within_noise"].to_numpy(bool)],
        ["best", "within noise"],
        "behind",
    )
    rows = ranked[["scope", "model", "behind"]].assign(
        lower=ranked["behind"] - 2 * ranked["behind_se"],
        upper=ranked["behind"] + 2 * ranked["behind_se"],
        standing=standing,
    )
    gaps = ranked["behind"].map("{:.4f}".format) + ranked["behind_se"].map(" ({:.4f})".format)
    best = models.groupby("scope")[list(CRITERIA)].transform("min")
    deltas = {f"Δ{title}": models[name] - best[name] for name, title in CRITERIA.items()}
    numbers = pd.DataFrame(
        {
            **{heading: models[name] for name, heading in _NAMES.items()},
            "Rank": models["rank"],
            "Held-out": models["held_out"],
            "Behind": models["behind"],
            "Behind (SE)": models["behind_se"],
            "Parameters": models["n_parameters"],
            **deltas,
            "Note": _notes(models),
        }
    )
    table = numbers.drop(columns="Behind").assign(
        **{"Held-out": models["held_out"].map("{:.4f}".format, na_action="ignore")},
        **{"Behind (SE)": gaps[ranked["rank"] > 1]},
        **{name: delta.round().astype("Int64") for name, delta in deltas.items()},
    )
    blocks: list[Block] = [
        "Each model is fitted without one fold of the persons, and judged by its log-likelihood "
        "for that fold. This held-out log-likelihood chooses the best model. Models are compared "
        "only with others of the same items: the whole test, or one domain alone."
    ]
    if len(rows):
        caption = (
            "How far each model is behind the best, with two standard errors of the difference "
            "over persons. A model whose line reaches 0 is within noise of the best."
        )
        selectors = {"Items": "scope"}
        blocks.append(Views("held-out", caption, rows, selectors, lambda r, _: charts.held_out(r)))
    caption = (
        "The ranking. Held-out is the log-likelihood per person, and higher is better. Criteria "
        "are of the fit to all the data, less the smallest, so 0 is best."
    )
    return [*blocks, Table("models", caption, table, ["Items"], numbers)]


def criteria(fits: pd.DataFrame) -> list[Block]:
    parts = fits[(fits["part"] != "all") & fits["aic"].notna()]
    if not len(parts):
        return []
    rows = _melted(parts, CRITERIA).dropna()
    same_data = ["scope", "fold", "part", "name"]
    # Folds differ by far more than models do, so each is shown from its own best model.
    rows["value"] -= rows.groupby(same_data)["value"].transform("min")
    means = parts.groupby(["scope", "part", "model"], sort=False)[list(CRITERIA)].mean()
    table, numbers = (
        own.reset_index().rename(columns=_NAMES | CRITERIA | {"part": "Part"})
        for own in (means.round().astype("Int64"), means)
    )
    return [
        Views(
            "criteria",
            "Information criteria of the fits to the training and the validation parts, less the "
            "smallest on the same part. A dot is a fold, and the bar their mean.",
            rows,
            {"Items": "scope", "Criterion": "name"},
            lambda rows, _: charts.by_fold(
                rows, "part", ("training", "validation"), "Above the smallest"
            ),
        ),
        Table(
            "criteria-means",
            "The criteria themselves, as means over the folds.",
            table,
            ["Items", "Part"],
            numbers,
        ),
    ]


def model_fit(fits: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    if len(tested := fits[(fits["part"] == "validation") & fits["m2"].notna()]):
        blocks.append(
            Views(
                "indices",
                "M2* indices on the validation parts. A dot is a fold, and the bar their mean.",
                _melted(tested, _INDICES),
                {"Items": "scope"},
                lambda rows, _: charts.by_fold(rows, "name", list(_INDICES.values()), ""),
            )
        )
    parts = fits[fits["m2"].notna()]
    if len(parts):
        names = ("fold " + parts["fold"].astype("str")).where(parts["fold"].notna(), "all the data")
        interval = parts["rmsea_lower"].map("{:.3f} to ".format)
        table = pd.DataFrame(
            {
                "Items": parts["scope"],
                "Persons": names,
                "Model": parts["model"],
                "M2*": parts["m2"].map("{:,.1f}".format),
                "df": parts["df"],
                "p": parts["p"].map("{:.3f}".format).where(parts["p"] >= 0.001, "<0.001"),
                "RMSEA": parts["rmsea"],
                "90% interval": interval + parts["rmsea_upper"].map("{:.3f}".format),
                **{_INDICES[name]: parts[name] for name in ("srmsr", "cfi", "tli")},
            }
        )
        numbers = table.assign(**{"M2*": parts["m2"], "p": parts["p"]}).drop(columns="90% interval")
        numbers[["90% interval, lower", "90% interval, upper"]] = parts[
            ["rmsea_lower", "rmsea_upper"]
        ]
        figures = {name: table[name].map("{:.3f}".format, "ignore") for name in _INDICES.values()}
        table = table.assign(**figures)
        caption = "M2* and its indices, on all the data and on each validation part."
        blocks = [
            "M2* tests whether a model reproduces the items' means and pairwise products. A large "
            "sample rejects almost any model, so look at the size of the misfit too: RMSEA and "
            "SRMSR below 0.05, and CFI and TLI above 0.90, count as a good fit.",
            *blocks,
            Table("m2", caption, table, ["Items", "Persons"], numbers),
        ]
    for reason, rows in fits.groupby("m2_message", sort=False):
        where = "" if rows["fold"].isna().any() else " on some folds"
        blocks.append(f"No M2*{where} for {', '.join(rows['model'].unique())}. {reason}")
    return blocks


def problems(fits: pd.DataFrame) -> list[Block]:
    rows = fits[fits["status"] != "converged"]
    if not len(rows):
        return []
    where = (rows["part"] + " part of fold " + rows["fold"].astype("str")).fillna("all the data")
    table = pd.DataFrame(
        {
            "Model": rows["model"],
            "Fit to": where,
            "Status": rows["status"].str.replace("_", " "),
            "Details": rows["message"],
        }
    )
    return [
        Table("problems", "The fits that need care, or failed.", table),
        "An estimate that grows without limit often belongs to an item that is scored from other "
        "items, or that one of them gives away. If so, leave it out with --ignore.",
    ]


def _melted(fits: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    keys = ["scope", "model", "part", "fold"]
    rows = fits.rename(columns=names).melt(keys, list(names.values()), var_name="name")
    return rows.astype({"fold": int})


def _notes(models: pd.DataFrame) -> list[str]:
    notes = []
    for model in models.to_dict("records"):
        failed = model["failed_folds"]
        said = [
            f"ties with {model['ties_with']}" if pd.notna(model["ties_with"]) else "",
            "within noise" if model["within_noise"] is True and model["rank"] > 1 else "",
            model["status"].replace("_", " ") if model["status"] != "converged" else "",
            f"failed on {failed} fold{'s' * (failed > 1)}" if failed else "",
        ]
        notes.append("; ".join(filter(None, said)))
    return notes
