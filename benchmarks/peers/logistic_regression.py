"""The best logistic regression of Gervet et al. (2020), in scikit-learn, for the peers' Python.

logistic_regression.py LOG.csv PREDICTIONS.npy

The log has the columns person, item, skill, correct and held_out, in order of time. This saves the
held-out rows' predictions, and prints the seconds that encoding and fitting took.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression


def features(log):
    """Item, skill, and log(1 + earlier answers and successes) in all, at the item and the skill."""

    def counts(*keys):
        earlier = log.groupby(["person", *keys])["correct"]
        return np.log1p([earlier.cumcount(), earlier.cumsum() - log["correct"]])

    def by(column, values):
        return sparse.csr_matrix((values, (np.arange(len(log)), pd.factorize(log[column])[0])))

    ones, totals = np.ones(len(log)), np.vstack((counts(), counts("item"))).T
    by_skill = (by("skill", values) for values in (ones, *counts("skill")))
    return sparse.hstack([by("item", ones), *by_skill, totals], format="csr")


if __name__ == "__main__":
    log = pd.read_csv(sys.argv[1])
    held_out = log["held_out"].to_numpy()
    training = log[~held_out]
    start = time.perf_counter()
    features(training)
    seconds = time.perf_counter() - start
    encoded = features(log)
    start = time.perf_counter()
    model = LogisticRegression(max_iter=1000).fit(encoded[~held_out], training["correct"])
    seconds += time.perf_counter() - start
    np.save(sys.argv[2], model.predict_proba(encoded[held_out])[:, 1] if held_out.any() else [])
    print(seconds)
