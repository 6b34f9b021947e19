"""The dynamic model written out plainly: one student, every state, the full covariance matrix."""

import numpy as np
from scipy.special import expit

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)


def exact_moments(mean, variance, correct):
    """P(right), and the derivatives of log P(answer) by η's mean, by quadrature."""
    eta = mean + np.sqrt(variance) * NODES
    p = expit(eta) @ WEIGHTS / WEIGHTS.sum()
    posterior = WEIGHTS * expit(eta if correct else -eta)
    shift = np.average(eta - mean, weights=posterior)
    after = np.average((eta - mean - shift) ** 2, weights=posterior)
    return p, shift / variance, (after - variance) / variance**2


def flattened_moments(mean, variance, correct):
    flattening = (1 + np.pi * variance / 8) ** -0.5
    p = expit(flattening * mean)
    return p, flattening * (correct - p), -(flattening**2) * p * (1 - p)


def follow(model, answers, moments):
    """Each row's P(right), and the mean and SD of the ability overall and in its first skill."""
    h = dict.fromkeys(ALL, 0.0) | dict(model.hyperparameters)
    skills, items, outcomes, attempts = (x.astype(float) for x in model.effects)
    K, J = answers.n_skills, answers.n_items
    lasting, passing = 2 + np.arange(K), 2 + K + np.arange(K)
    sds = [h["ability_sd"], h["ability_passing_sd"]]
    sds += [h["skill_ability_sd"]] * K + [h["skill_passing_sd"]] * K + [h["item_ability_sd"]] * J
    prior = np.square(sds)
    mean, covariance = np.zeros(len(prior)), np.diag(prior)
    time = np.zeros(len(answers)) if answers.time is None else answers.time
    past, last, retained, breaks, out = {}, {}, {}, 0.0, []

    def practised(unit, prefix, own, row):
        if unit not in last:
            return 0.0
        retained[unit] /= np.sqrt(1 + (time[row] - time[last[unit]]) / 10)
        gain = (h[f"{prefix}_practice"] + own) * np.log1p(len(past[unit]))
        gain += h[f"{prefix}_fading"] * np.log1p(retained[unit])
        return gain + h[f"{prefix}_recency"] / np.sqrt(row - last[unit])

    for row, (j, correct) in enumerate(zip(answers.item, answers.correct, strict=True)):
        mine = [k for k in answers.skills[answers.skill_set[row]] if k >= 0]
        if row:
            pause = np.log1p((time[row] - time[row - 1]) / 10)
            breaks += pause
            kept = np.ones(len(prior))
            kept[1] = np.exp(-h["ability_decay"] - h["break_decay"] * pause)
            kept[passing] = np.exp(-h["skill_decay"] - h["break_decay"] * pause)
            steps = prior * (1 - kept**2)
            steps[0] = h["ability_drift"] ** 2 + h["ability_break_drift"] ** 2 * pause
            steps[[lasting[k] for k in mine if ("skill", k) in last]] = h["skill_drift"] ** 2
            mean, covariance = mean * kept, covariance * np.outer(kept, kept) + np.diag(steps)

        share = 1 / max(len(mine), 1)
        overall = practised("all", "ability", 0, row) + h["ability_growth"] * np.log1p(breaks)
        overall += h["ability_trend"] * np.sqrt(len(past.get("all", [])) / 100)
        in_skills = [practised(("skill", k), "skill", skills[k, 2, 0], row) for k in mine]
        loads = np.zeros(len(prior))
        loads[:2] = 1
        loads[lasting[mine]] = loads[passing[mine]] = share
        slope = np.exp(items[j, 1, 0] + share * skills[mine, 1, 0].sum())
        scaled = slope * (overall + share * sum(in_skills) + loads @ mean)
        loads *= slope
        loads[2 + 2 * K + j] = 1

        tries = past.get(("item", j), [])
        pattern = 2 * min(len(tries), 7) + tries[-1] if tries else 0
        shared = [(items[j], [1, scaled, np.log1p(len(tries))]), (attempts[pattern], [1])]
        for k in mine:
            history = past.get(("skill", k), [])
            pattern = int("".join(map(str, [1, *history[-3:]])), 2) if history else 0
            by_effect = share * np.array([1, scaled, slope * np.log1p(len(history))])
            shared += [(skills[k], by_effect), (outcomes[k, pattern], [share])]
        eta = scaled + mean[2 + 2 * K + j] + practised(("item", j), "item", items[j, 2, 0], row)
        eta += h["intercept"] + sum(block[0, 0] * x[0] for block, x in shared)
        variance = loads @ covariance @ loads + sum(x @ block[:, 1:] @ x for block, x in shared)

        p, first, second = moments(eta, variance, correct)
        if correct >= 0:
            with_eta = covariance @ loads
            mean, covariance = (
                mean + with_eta * first,
                covariance + np.outer(with_eta, with_eta) * second,
            )
        for unit in ("all", ("item", j), *(("skill", k) for k in mine)):
            past[unit] = past.get(unit, []) + [correct] * int(correct >= 0)
            retained[unit] = retained.get(unit, 0) + int(correct >= 0)
            last[unit] = row
        found = [p]
        for states, gain in (
            ([0, 1], overall),
            ([0, 1, *lasting[mine[:1]], *passing[mine[:1]]], overall + sum(in_skills[:1])),
        ):
            found += [mean[states].sum() + gain, np.sqrt(covariance[np.ix_(states, states)].sum())]
        out.append(found)
    return np.array(out).T


ALL = [
    f"{prefix}_{name}"
    for prefix in ("ability", "skill", "item")
    for name in (
        "sd", "ability_sd", "passing_sd", "drift", "break_drift", "decay", "practice", "fading",
        "recency", "growth",
    )
] + ["break_decay"]  # fmt: skip
