import pytest

ONE_CELL = {"n_persons": [2000], "n_items": [20], "missing": [0.0]}


def test_intervals_cover_at_their_level(run_inline, tmp_path):
    cell = ONE_CELL | {"n_items": [40]}
    rows = run_inline("recovery", out=tmp_path, reps=200, set=cell).sql("FROM replications")
    shares = rows[["cover_slope", "cover_intercept", "cover_theta"]]
    assert (rows.status == "ok").all()
    assert ((shares.mean() - 0.95).abs() < 3 * shares.sem()).all()


@pytest.mark.parametrize(
    ("model", "itemtype", "free"),
    [
        ("unidimensional", "3pl", {"slope", "guessing"}),
        ("uncorrelated", "gpcm", {"slope"}),
        ("correlated", "rasch", {"covariance"}),
        ("within", "1pl", {"slope", "covariance"}),
        ("bifactor", "graded", {"slope"}),
        ("testlet", "2pl", {"slope", "covariance"}),
        ("two-tier", "2pl", {"slope", "covariance"}),
    ],
)
def test_every_model_is_recovered(model, itemtype, free, run_inline, tmp_path):
    cell = ONE_CELL | {"model": [model], "itemtype": [itemtype], "n_items": [30], "missing": [0.1]}
    rows = run_inline("recovery", out=tmp_path, reps=2, set=cell).sql("FROM replications")
    assert rows.status.tolist() == ["ok", "ok"]
    errors = rows.filter(like="mse_").dropna(axis=1).rename(columns=lambda name: name[4:])
    assert set(errors) == {"intercept", "theta", *free}
    assert rows.cover_intercept.mean() > 0.85
    assert rows.cover_theta.between(0.92, 0.97).all()
