"""Signs that a method's code has a slip, such as a misspelt name or swapped ends of an interval."""

from raysim.analysis.results import Results, natural
from raysim.errors import listed

_SLIPS = {
    "bool_or(se < 0)": "negative standard errors",
    "bool_or(lower > upper)": "intervals whose lower end is above the upper",
    "bool_or(p NOT BETWEEN 0 AND 1)": "p-values outside 0 to 1",
    "bool_or(isinf(estimate))": "infinite estimates",
}


def slips(results: Results) -> list[str]:
    """A sentence for each kind of slip, with the methods and parameters that show it."""
    tests = ", ".join(f"coalesce({sql}, false) AS slip{k}" for k, sql in enumerate(_SLIPS))
    rows = results.connection.execute(
        f"SELECT method, parameter, count(truth) + count(p) > 0 AS is_judged, {tests} "
        "FROM estimates GROUP BY method, parameter"
    ).df()
    rows = rows[rows["method"].isin(results.design["method"])]
    found = {f"There are {words}": rows[f"slip{k}"] for k, words in enumerate(_SLIPS.values())}
    # A method may add what has no truth, but one that has nothing else has probably misnamed it.
    is_unjudged = ~rows.groupby("method")["is_judged"].transform("any")
    found["Bias is unknown, as the truth has none of the names"] = is_unjudged
    return [
        f"{words} from {listed(f'{m} ({listed(sorted(own, key=natural))})' for m, own in methods)}."
        for words, shows in found.items()
        if (methods := rows[shows].groupby("method")["parameter"]).ngroups
    ]
