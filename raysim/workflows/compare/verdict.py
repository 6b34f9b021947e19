"""What a comparison found, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from raysim.errors import listed
from raysim.workflows.compare.candidates import WHOLE_TEST

# The limits that Yavuz Temel et al. (2022) use.
_CLOSE = 0.05


@dataclass(frozen=True)
class Verdict:
    """`best` has the highest held-out log-likelihood for the whole test. `recommended` is the
    same, unless that model has a problem: then it is the best one within noise that has none, or
    else the best that is identified. `adds_value` is None where the data can't say.
    """

    best: str | None
    recommended: str | None
    adds_value: dict[str, bool | None]
    on_models: list[str]
    on_subscores: list[str]
    on_keying: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n".join([*self.on_models, *self.on_subscores, *self.on_keying])


def judge(models: pd.DataFrame, prmse: pd.DataFrame, on_keying: Sequence[str] = ()) -> Verdict:
    whole = models[models["scope"] == WHOLE_TEST]
    ranked = whole[whole["rank"].notna()]
    choice = _recommended(ranked)
    on_models = list(_on_models(ranked, choice))
    if len(unranked := whole[whole["rank"].isna()]):
        names = listed(unranked["model"], 12)
        on_models.append(f"Not ranked, since a fit failed, and so not ruled out: {names}.")
    subscores = {
        str(domain): _on_subscore(str(domain), rows)
        for domain, rows in prmse.groupby("domain", sort=False)
    }
    return Verdict(
        ranked["model"].iloc[0] if len(ranked) else None,
        None if choice is None else choice["model"],
        {domain: found for domain, (found, _) in subscores.items()},
        on_models,
        [text for _, text in subscores.values()] or ["With one domain, there are no subscores."],
        on_keying,
    )


def _recommended(ranked: pd.DataFrame) -> "pd.Series[Any] | None":
    sound = ranked[ranked["status"].isin(["converged", "boundary"])]
    clean = sound[sound["within_noise"] & (sound["status"] == "converged")]
    return clean.iloc[0] if len(clean) else sound.iloc[0] if len(sound) else None


def _on_models(ranked: pd.DataFrame, choice: "pd.Series[Any] | None") -> Iterator[str]:
    if not len(ranked):
        yield "No model of the whole test could be fitted to every fold, so there is no best one."
        return
    best = ranked.iloc[0]
    if choice is None:
        yield f"No model can be recommended. {_flaw(best)} {best['message']}"
        return
    rivals = ranked[ranked["rank"] != choice["rank"]]
    close = rivals[rivals["within_noise"]]
    if choice["rank"] > 1:
        standing = "as good to within noise" if choice["within_noise"] else "the best sound one"
        yield f"Use the {choice['model']} model. {_flaw(best)} This one is {standing}."
        close = close[close["rank"] > 1]
    elif len(close):
        yield f"The best model is {choice['model']}, but not clearly."
    elif len(rivals):
        second = rivals.iloc[0]
        yield f"The best model is {choice['model']}."
        yield (
            f"It predicts held-out persons clearly better than the next, {second['model']}: by "
            f"{second['behind']:.4f} in log-likelihood per person, with a standard error of "
            f"{second['behind_se']:.4f}."
        )
    else:
        yield f"The {choice['model']} model had no rival."

    if len(twins := ranked[ranked["rank"] == choice["rank"]].drop(choice.name)):
        yield f"It ties with {listed(twins['model'])}: the same model in other terms."
    if len(close):
        names = listed(close["model"], 12)
        yield f"As good at predicting held-out persons, to within noise: {names}."
        simpler = close[close["status"] == "converged"].sort_values("n_parameters", kind="stable")
        if len(simpler) and simpler["n_parameters"].iloc[0] < choice["n_parameters"]:
            yield (
                f"The simplest is {simpler['model'].iloc[0]}, with "
                f"{simpler['n_parameters'].iloc[0]} parameters against {choice['n_parameters']}."
            )
    if choice["status"] == "boundary":
        yield f"Take care: the {choice['model']} model lies on a boundary. {choice['message']}"
    yield _on_fit(choice)


def _flaw(best: "pd.Series[Any]") -> str:
    flaws = {
        "not_identified": "is not identified, so its factors have no meaning of their own",
        "out_of_iterations": "did not converge",
        "boundary": "has estimates on a boundary",
    }
    return f"The {best['model']} model predicts held-out persons best, but {flaws[best['status']]}."


def _on_fit(model: "pd.Series[Any]") -> str:
    if pd.isna(model["m2"]):
        return f"The fit of the {model['model']} model is untested. {model['m2_message']}"
    p = "p < 0.001" if model["p"] < 0.001 else f"p = {model['p']:.3f}"
    is_close = model["rmsea"] < _CLOSE and model["srmsr"] < _CLOSE
    if model["p"] >= 0.05:
        finding = "does not reject"
        remark = "" if is_close else ", but its residuals are not small"
    else:
        finding = "rejects"
        remark = (
            " as exactly true, but its fit is close" if is_close else ", and its fit is not close"
        )
    return (
        f"M2* {finding} the {model['model']} model{remark} "
        f"({p}, RMSEA {model['rmsea']:.3f}, SRMSR {model['srmsr']:.3f})."
    )


def _on_subscore(domain: str, rows: pd.DataFrame) -> tuple[bool | None, str]:
    known = rows[rows["adds_value"].notna()]
    if not len(known):
        return None, (
            f"Whether the {domain} subscore adds value can't be told. That needs persons who took "
            "the other domains too, and two testlets or more of this one: with only one, skill in "
            "the domain can't be separated from doing well on that passage."
        )
    figures = "; ".join(
        f"{row['subscore']:.3f} against {row['total']:.3f} from "
        + ("the model" if row["basis"] == "model" else row["basis"])
        for row in known.to_dict("records")
    )
    if known["adds_value"].all():
        found, text = True, "adds value: it tells more about its domain than the total does"
    elif not known["adds_value"].any():
        found, text = False, "has no added value: the total tells as much or more about its domain"
    else:
        found, text = None, "is borderline: sum scores and the model disagree on its added value"
    return found, f"The {domain} subscore {text} (PRMSE {figures})."
