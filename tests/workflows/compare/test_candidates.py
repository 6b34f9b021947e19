from raysim.workflows.compare.candidates import candidates, subscore_model

ITEMS = [*"abcdefgh"]
DOMAINS = {"x": [*"abcd"], "y": [*"efgh"]}


def test_testlets_that_are_the_domains_leave_out_the_two_tier_model_and_make_a_tie():
    chosen, left_out = candidates(ITEMS, DOMAINS, DOMAINS)
    assert list(left_out) == ["two-tier"]
    forms = {candidate.name: candidate.form for candidate in chosen}
    twins = [name for name, form in forms.items() if form == forms["correlated Rasch"]]
    assert twins == ["correlated Rasch", "bifactor Rasch", "testlet Rasch"]
    assert subscore_model(chosen, DOMAINS, DOMAINS) is None


def test_three_domains_have_no_tie_between_correlated_and_bifactor():
    chosen, left_out = candidates(ITEMS, {"x": [*"abc"], "y": [*"def"], "z": [*"gh"]}, {})
    forms = [c.form for c in chosen if c.model != "unidimensional"]
    assert all(forms.count(form) == 1 for form in forms)
    assert list(left_out) == ["testlet", "two-tier", "z alone"]


def test_items_in_several_domains_take_their_prmse_from_the_within_model():
    domains = {"x": [*"abcde"], "y": [*"efgh"]}
    chosen, left_out = candidates(ITEMS, domains, {})
    assert {"uncorrelated", "correlated", "bifactor"} < set(left_out)
    assert subscore_model(chosen, domains, {}).name == "within 2PL"
    assert subscore_model(candidates(ITEMS, DOMAINS, {})[0], DOMAINS, {}).name == "correlated 2PL"
