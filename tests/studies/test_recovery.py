import pytest

ONE_CELL = {"n_persons": [2000], "n_items": [20], "missing": [0.0]}


@pytest.mark.slow
def test_intervals_cover_at_their_level(run_inline, tmp_path):
    cell = ONE_CELL | {"n_items": [40]}
    rows = run_inline("recovery", out=tmp_path, reps=200, set=cell).sql("FROM replications")
    shares = rows[["cover_slope", "cover_intercept", "cover_theta"]]
    assert (rows.status == "ok").all()
    assert ((shares.mean() - 0.95).abs() < 3 * shares.sem()).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "itemtype", "most_rmse"),
    [
        (
            "unidimensional",
            "3pl",
            {"slope": 0.3, "intercept": 0.35, "guessing": 0.1, "theta": 0.44},
        ),
        ("uncorrelated", "gpcm", {"slope": 0.12, "intercept": 0.26, "theta": 0.38}),
        ("correlated", "rasch", {"intercept": 0.09, "covariance": 0.08, "theta": 0.6}),
        ("within", "1pl", {"slope": 0.06, "intercept": 0.1, "covariance": 0.05, "theta": 0.52}),
        ("bifactor", "graded", {"slope": 0.12, "intercept": 0.12, "theta": 0.42}),
        ("testlet", "2pl", {"slope": 0.14, "intercept": 0.1, "covariance": 0.13, "theta": 0.46}),
        ("two-tier", "2pl", {"slope": 0.18, "intercept": 0.1, "covariance": 0.07, "theta": 0.6}),
    ],
)
def test_every_model_is_recovered(model, itemtype, most_rmse, run_inline, tmp_path):
    """The bounds are about 1.4 times the sampling error, and for 4,000 abilities under 1.1."""
    cell = ONE_CELL | {"model": [model], "itemtype": [itemtype], "n_items": [30], "missing": [0.1]}
    rows = run_inline("recovery", out=tmp_path, reps=2, set=cell).sql("FROM replications")
    assert rows.status.tolist() == ["ok", "ok"]
    errors = rows.filter(like="mse_").dropna(axis=1).rename(columns=lambda name: name[4:])
    assert set(errors) == set(most_rmse)
    for kind, most in most_rmse.items():
        assert errors[kind].mean() ** 0.5 < most, kind
        assert abs(rows[f"error_{kind}"].mean()) < (0.04 if kind == "theta" else 0.05), kind
    assert rows.cover_intercept.mean() > 0.85
    assert rows.cover_theta.between(0.92, 0.97).all()
